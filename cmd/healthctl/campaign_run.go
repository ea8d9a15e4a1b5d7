package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"healthctl/campaign"
	"healthctl/campaign/delivery"
	"healthctl/internal/cache"
	"healthctl/internal/layout"
	"healthctl/warehouse"
)

func runCampaignCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "send a usual campaign or, with no ID, all that is due",
		ArgsUsage: "[ID]",
		Description: "With an ID it shows the count and asks first. Run again, it sends what has not been had.\n" +
			"`healthctl serve` sends what is due continuously.\n\n" +
			"Examples:\n  healthctl campaign run credit-offer --yes\n  healthctl campaign run",
		Flags:  []cli.Flag{switchFlag("yes", "do not ask"), adoptOutboxFlag(), publicURLFlag(), rulesFlag()},
		Action: action(operands{0, 1}, runCampaign),
	}
}

func runCampaign(c *cli.Context, a *app) error {
	campaigns, err := a.campaignsToSend(c)
	if err != nil {
		return err
	}
	var t campaign.Tally
	if c.NArg() == 0 {
		t, err = campaigns.RunDue(c.Context)
	} else if err = confirmRun(c, campaigns); err != nil {
		return err
	} else {
		t, err = campaigns.Run(c.Context, c.Args().First(), operator())
	}
	if errors.Is(err, warehouse.ErrBusy) || c.Err() != nil {
		return err
	}
	return afterSending(t, err, a.say(t, "%s", a.describeSending(t)))
}

func confirmRun(c *cli.Context, campaigns *campaign.Campaigns) error {
	rule, err := campaigns.Runnable(c.Context, c.Args().First())
	if err != nil {
		return err
	}
	n, err := campaigns.Count(c.Context, rule)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "The audience of %s is %s. Those who have had it get nothing.\n", rule.ID, layout.Count(n, "user"))
	return confirmSending(c)
}

func retryCommand() *cli.Command {
	return &cli.Command{
		Name:      "retry",
		Usage:     "offer a trigger's messages again that failed, or were cancelled, capped or expired",
		ArgsUsage: "ID",
		Description: "It tests the conditions again, shows the count, and asks first.\n\n" +
			"Example:\n  healthctl campaign retry welcome --yes",
		Flags:  []cli.Flag{switchFlag("yes", "do not ask"), publicURLFlag(), rulesFlag()},
		Action: action(oneOperand, retryCampaign),
	}
}

func retryCampaign(c *cli.Context, a *app) error {
	campaigns, err := a.campaigns(c.Context)
	if err != nil {
		return err
	}
	id := c.Args().First()
	n, err := campaigns.CountRetry(c.Context, id)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "%s can offer %s again.\n", id, layout.Count(n, "message"))
	if err := confirmSending(c); err != nil {
		return err
	}
	t, err := campaigns.Retry(c.Context, id, operator())
	if c.Err() != nil {
		return err
	}
	return afterSending(t, err, a.say(t, "%s", a.describeSending(t)))
}

// confirmSending asks the operator, unless --yes is given.
func confirmSending(c *cli.Context) error {
	if c.Bool("yes") {
		return nil
	}
	if !isTerminal(os.Stdin) {
		return usage("nothing was sent: there is no terminal to ask on, so pass --yes")
	}
	fmt.Fprint(os.Stderr, "Send it? [y/N] ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-c.Done():
	case word := <-answer:
		if slices.Contains([]string{"y", "yes"}, word) {
			return nil
		}
	}
	return errors.New("nothing was sent")
}

func deliverCommand() *cli.Command {
	return &cli.Command{
		Name:  "deliver",
		Usage: "work on the outbox until stopped, on any machine",
		Description: "It adds a worker to those of serve and the other commands. With MongoDB it needs no warehouse.\n\n" +
			"Example:\n  healthctl campaign deliver --store mongodb://127.0.0.1/health",
		Action: action(noOperands, runDeliver),
	}
}

func runDeliver(c *cli.Context, a *app) error {
	if len(a.Delivery.Providers) == 0 {
		return usage("the settings have no providers to deliver to")
	}
	o, err := a.serving(c.Context)
	if err != nil {
		return err
	}
	routes, err := delivery.OpenRoutes(a.Delivery.Providers, delivery.FilesDir(a.Data), a.clock)
	if err != nil {
		return misused(err)
	}
	courier := &delivery.Dispatcher{Outbox: delivery.NewOutbox(o.Store, a.clock, a.Delivery.Lease), Settings: a.Delivery, Routes: routes, Logger: a.log}
	if a.PublicURLSet {
		courier.PublicURL = a.PublicURL
	}
	if a.Cache != cache.InProcess {
		courier.Warm = o.Cache.Warm
	}
	courier.Run(c.Context)
	return routes.Close()
}
