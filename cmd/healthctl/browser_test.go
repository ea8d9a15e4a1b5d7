package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"healthctl/internal/testserver"
)

// browser is a tab of a real Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T, width, height int64) browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testserver.Chromium.Need(t)),
		chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(time.Minute))
	ctx, stop := context.WithTimeout(context.WithoutCancel(t.Context()), 3*time.Minute)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() {
		closeTab()
		quit()
		stop()
	})
	b := browser{t, ctx}
	scale := 1.0
	if width < 500 {
		scale = 2 // a phone
	}
	b.do(chromedp.EmulateViewport(width, height, chromedp.EmulateScale(scale)))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

func (b browser) open(url string) { b.do(chromedp.Navigate(url)) }

// value returns the text of a JavaScript expression; empty while a page is being replaced.
func (b browser) value(expression string) string {
	text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	return text
}

// sees waits until an element has some words.
func (b browser) sees(selector, words string) {
	b.t.Helper()
	await(b.t, fmt.Sprintf("%q in %s", words, selector), func() bool {
		return strings.Contains("\n"+b.value(fmt.Sprintf("document.querySelector(%q)?.innerText ?? ''", selector))+"\n",
			words)
	})
}

func (b browser) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b browser) press(text string) {
	b.t.Helper()
	b.do(
		chromedp.Click(
			fmt.Sprintf(
				"//*[self::button or self::a or self::label][starts-with(normalize-space(), %q)][not(@disabled)]",
				text),
		),
	)
}

func labelled(label string) string { return fmt.Sprintf("[aria-label=%q]", label) }

func (b browser) typeIn(selector, text string) {
	b.t.Helper()
	b.do(chromedp.WaitVisible(chromedp.CSS(selector)))
	b.value(fmt.Sprintf("document.querySelector(%q).value = ''", selector))
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

// choose picks the option with some text in the list with a label.
func (b browser) choose(label, text string) {
	b.t.Helper()
	if chosen := b.value(
		fmt.Sprintf(
			`(list => { list.value = [...list.options].find(o => o.text == %q).value; `+
				`return list.dispatchEvent(new Event("change")) })(document.querySelector(%q))`,
			text,
			"select"+labelled(label),
		),
	); chosen != "true" {
		b.t.Fatalf("%s has no %q", label, text)
	}
}

func (b browser) scheme(name string) {
	_, err := chromedp.Call(
		b.ctx,
		emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}},
		},
	)
	must(b.t, err)
}

// shoot saves a picture of the page in the folder that HEALTHCTL_SCREENSHOTS names, if it names one.
func (b browser) shoot(name string) {
	if dir := os.Getenv("HEALTHCTL_SCREENSHOTS"); dir != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		must(b.t, err)
		must(b.t, os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o600))
	}
}
