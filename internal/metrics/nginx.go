package metrics

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/procfs"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
)

const (
	process = prefix + "nginx_process_"
	// askTimeout leaves a scrape time to deliver the rest when NGINX is stuck.
	askTimeout = 3 * time.Second
)

var (
	connections      = describe(process+"connections", "Client connections, by state.", "state")
	connectionsTotal = describe(process+"connections_total", "Client connections that were accepted, and handled.", "state")
	requestsTotal    = describe(process+"requests_total", "Requests that NGINX has read, also malformed ones and the controller's own.")
	processCount     = describe(process+"num_procs", "NGINX's processes.")
	cpuSeconds       = describe(process+"cpu_seconds_total", "CPU time of NGINX's processes.")
	readBytes        = describe(process+"read_bytes_total", "Bytes that they have read from storage.")
	writeBytes       = describe(process+"write_bytes_total", "Bytes that they have written to storage.")
	residentMemory   = describe(process+"resident_memory_bytes", "The sum of their resident memory.")
	virtualMemory    = describe(process+"virtual_memory_bytes", "The sum of their virtual memory.")
	oldestStart      = describe(process+"oldest_start_time_seconds", "When NGINX's master started, in Unix time.")

	nginxUp      = describe("genkan_nginx_up", "1 if NGINX answered during this scrape.")
	dictCapacity = describe("genkan_shared_dict_capacity_bytes", "The size of a shared dict.", "dict")
	overShare    = describe("genkan_over_share_total", "Requests or entries that gave way, because their namespace had more than its share of a resource.", "resource")
	dictUsed     = describe("genkan_shared_dict_used_bytes", "The bytes of its pages that are in use.", "dict")
)

func askNGINX(client *nginx.Client, out chan<- prometheus.Metric) error {
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	text, err := client.Call(ctx, http.MethodGet, "/.genkan/connections", nil)
	if err != nil {
		return err
	}
	var active, accepted, handled, requests, reading, writing, waiting float64
	if _, err := fmt.Sscanf(string(text), "Active connections: %f\nserver accepts handled requests\n %f %f %f\nReading: %f Writing: %f Waiting: %f",
		&active, &accepted, &handled, &requests, &reading, &writing, &waiting); err != nil {
		return err
	}
	for state, count := range map[string]float64{"active": active, "reading": reading, "writing": writing, "waiting": waiting} {
		out <- gauge(connections, count, state)
	}
	out <- counter(connectionsTotal, accepted, "accepted")
	out <- counter(connectionsTotal, handled, "handled")
	out <- counter(requestsTotal, requests)

	dicts, err := nginx.CallFor[map[string]struct{ Capacity, Free float64 }](ctx, client, http.MethodGet, "/dicts", nil)
	for name, dict := range dicts {
		out <- gauge(dictCapacity, dict.Capacity, name)
		out <- gauge(dictUsed, dict.Capacity-dict.Free, name)
	}
	if err != nil {
		return err
	}
	counts, err := nginx.CallFor[map[string]float64](ctx, client, http.MethodGet, "/excess", nil)
	for resource, count := range counts {
		out <- counter(overShare, count, resource)
	}
	return err
}

// collectProcesses adds up the master and its children. The kernel credits the master
// with what its ended workers used, so the counters do not fall at a reload.
func collectProcesses(master int, out chan<- prometheus.Metric) {
	if master == 0 {
		return
	}
	const ticksPerSecond = 100
	var count, ticks, read, written, resident, virtual float64
	all, _ := procfs.AllProcs()
	for _, p := range all {
		stat, err := p.Stat()
		if err != nil || p.PID != master && stat.PPID != master {
			continue
		}
		count++
		ticks += float64(stat.UTime+stat.STime) + float64(stat.CUTime+stat.CSTime)
		resident, virtual = resident+float64(stat.ResidentMemory()), virtual+float64(stat.VirtualMemory())
		if io, err := p.IO(); err == nil {
			read, written = read+float64(io.ReadBytes), written+float64(io.WriteBytes)
		}
		if p.PID == master {
			if started, err := stat.StartTime(); err == nil {
				out <- gauge(oldestStart, started)
			}
		}
	}
	out <- gauge(processCount, count)
	out <- counter(cpuSeconds, ticks/ticksPerSecond)
	out <- counter(readBytes, read)
	out <- counter(writeBytes, written)
	out <- gauge(residentMemory, resident)
	out <- gauge(virtualMemory, virtual)
}
