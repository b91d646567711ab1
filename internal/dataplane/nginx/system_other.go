//go:build !linux

package nginx

import (
	"errors"
	"os"
	"syscall"
)

var errNeedsLinux = errors.New("running NGINX needs Linux; on this system, use genkan check, or run the image")

func fileInMemory(string) (*os.File, error) { return nil, errNeedsLinux }

func listenPrivately(string) (*os.File, error) { return nil, errNeedsLinux }

func tiedToUs() *syscall.SysProcAttr { return nil }
