package testserver

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"
)

// Link is how a Proxy passes on a server's answers.
type Link int32

// The kinds of link.
const (
	FastLink Link = iota
	// SlowLink passes on a few kilobytes at a time, with a pause after each.
	SlowLink
	// StalledLink passes on nothing, and keeps the connections.
	StalledLink
	// BrokenLink ends every connection.
	BrokenLink
)

// Proxy is a TCP proxy on loopback, in front of a server of the test.
type Proxy struct {
	// Address is where it listens.
	Address string
	link    atomic.Int32
	server  atomic.Pointer[string]
}

// NewProxy starts a proxy that ends with the test.
func NewProxy(t testing.TB, server string) *Proxy {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Address: listener.Addr().String()}
	p.LeadTo(server)
	t.Cleanup(func() {
		p.Set(BrokenLink)
		_ = listener.Close()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer client.Close()
				if upstream, err := new(net.Dialer).DialContext(t.Context(), "tcp", *p.server.Load()); err == nil {
					p.relay(client, upstream)
				}
			}()
		}
	}()
	return p
}

// Set changes the link, for the open connections too.
func (p *Proxy) Set(link Link) { p.link.Store(int32(link)) }

func (p *Proxy) relay(client, upstream net.Conn) {
	defer upstream.Close()
	go func() {
		_, _ = io.Copy(upstream, client)
		_ = upstream.Close()
	}()
	const portion, pause = 4 << 10, 70 * time.Millisecond
	buffer := make([]byte, portion)
	for {
		n, err := upstream.Read(buffer)
		for Link(p.link.Load()) == StalledLink {
			time.Sleep(pause)
		}
		if err != nil || Link(p.link.Load()) == BrokenLink {
			return
		}
		if _, err := client.Write(buffer[:n]); err != nil {
			return
		}
		if Link(p.link.Load()) == SlowLink && n == portion {
			time.Sleep(pause)
		}
	}
}

// LeadTo makes new connections reach another server.
func (p *Proxy) LeadTo(server string) { p.server.Store(&server) }
