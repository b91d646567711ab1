// Command backends stands in for the pods of examples/manifests. Each says who it is and what it got.
package main

import (
	"fmt"
	"log"
	"net/http"
	"time"
)

var pods = map[string]string{
	"shop-1": "127.0.0.1:18081",
	"shop-2": "127.0.0.2:18081",
	"api-1":  "127.0.0.1:18082",
	"api-2":  "127.0.0.2:18082",
	"blog-1": "127.0.0.1:18083",
	"beta-1": "127.0.0.1:18084",
}

func main() {
	failed := make(chan error)
	for name, address := range pods {
		server := &http.Server{Addr: address, ReadHeaderTimeout: time.Minute, Handler: describe(name)}
		go func() { failed <- server.ListenAndServe() }()
	}
	log.Fatal(<-failed)
}

func describe(pod string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintf(w, "%s got %s %s for %s over %s\n", pod, r.Method, r.RequestURI, r.Host, r.Header.Get("X-Forwarded-Proto"))
	}
}
