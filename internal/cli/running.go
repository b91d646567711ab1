package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"

	"github.com/spf13/cobra"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/inspect"
)

// running is a controller on this machine, by its runtime folder.
type running struct{ dir string }

func addRunning(command *cobra.Command) *running {
	r := &running{}
	command.Flags().StringVar(&r.dir, "runtime-dir", nginx.DefaultRuntimeDir(), "The running controller's --runtime-dir, which holds its control socket.")
	_ = command.MarkFlagDirname("runtime-dir") // the flag exists
	return r
}

func (r *running) inspector() inspect.Inspector {
	return inspect.NewRemote("unix", inspect.Socket(r.dir))
}

// exists also counts a controller that this user may not ask.
func (r *running) exists(ctx context.Context) bool {
	conn, err := (&net.Dialer{}).DialContext(ctx, "unix", inspect.Socket(r.dir))
	if err == nil {
		_ = conn.Close() // nothing was sent
	}
	return err == nil || errors.Is(err, fs.ErrPermission)
}

func (r *running) control() *nginx.Client { return nginx.NewClient(nginx.ControlSocket(r.dir)) }

// advise replaces a failure to reach the control socket by an error that says what to do.
func (r *running) advise(err error) error {
	if failure, is := errors.AsType[*net.OpError](err); !is || failure.Op != "dial" {
		return err
	} else if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("the sockets in %s are only for the controller's own user; run this as that user", r.dir)
	}
	return fmt.Errorf("no Genkan runs in %s; run this in the controller's pod with kubectl exec, or give its --runtime-dir", r.dir)
}
