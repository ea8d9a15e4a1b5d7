package testserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// Process is a running server, which can be killed and started again on the same port and data.
type Process struct {
	Port int
	Dir  string

	command func() *exec.Cmd
	// ready returns nil once the server answers.
	ready   func(context.Context) error
	running *exec.Cmd
	ended   chan struct{}
}

func newProcess() (*Process, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	port := listener.Addr().(*net.TCPAddr).Port
	dir, err := os.MkdirTemp("", "healthctl-server-")
	return &Process{Port: port, Dir: dir}, errors.Join(err, listener.Close())
}

// unprivileged returns the command of a server that is not made to run as root. Root's
// cache is closed to others, so a user namespace gives it another id without taking the files away.
func unprivileged(program string, args ...string) *exec.Cmd {
	if os.Geteuid() == 0 {
		args = append([]string{"--user", "--map-user=65534", "--map-group=65534", program}, args...)
		program = "unshare"
	}
	return exec.CommandContext(context.Background(), program, args...)
}

// Start starts the server and waits until it answers.
func (p *Process) Start(ctx context.Context) error {
	log, err := os.Create(filepath.Join(p.Dir, "server.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	command := p.command()
	ended := make(chan struct{})
	command.Stdout, command.Stderr = log, log
	dieWithParent(command)
	if err := command.Start(); err != nil {
		return err
	}
	p.running, p.ended = command, ended
	go func() {
		_ = command.Wait()
		close(ended)
	}()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for err = p.ready(ctx); err != nil; err = p.ready(ctx) {
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-ended:
		case <-ctx.Done():
		}
		p.Kill()
		said, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%s did not start: %w\n%s", command.Path, err, said[max(0, len(said)-2000):])
	}
	return nil
}

// Kill ends the server at once, as a crash would.
func (p *Process) Kill() {
	if p.running != nil {
		_ = p.running.Process.Kill()
		<-p.ended
	}
}

// Close kills the server and removes its data.
func (p *Process) Close() error {
	p.Kill()
	return os.RemoveAll(p.Dir)
}

func (p *Process) listening(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", fmt.Sprint("127.0.0.1:", p.Port))
	if err != nil {
		return err
	}
	return conn.Close()
}
