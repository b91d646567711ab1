// Command backend is the application behind the cluster test's Ingresses. It answers
// with its argument and its pod's name. With no argument it only waits, as a pod's
// sandbox must, since the test cluster can pull no image for that.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	stopped, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if len(os.Args) < 2 {
		<-stopped.Done()
		return
	}
	server := &http.Server{Addr: ":8080", Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, os.Args[1], os.Getenv("HOSTNAME"))
	})}
	go func() { log.Println(server.ListenAndServe()) }()
	<-stopped.Done()
	log.Println(server.Shutdown(context.Background()))
}
