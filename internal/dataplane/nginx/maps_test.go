package nginx

import (
	"slices"
	"testing"
)

func TestOnlyMapsThatLuaCanWorkOutAreTaken(t *testing.T) {
	const (
		first   = `map "" $genkan_first { default "$http_host $http_upgrade $http_x_request_id"; }` + "\n"
		host    = `map $http_host $best_http_host { "" $host; default $http_host; }` + "\n"
		alias   = `map "" $genkan_upstream_host { default $best_http_host; }` + "\n"
		upgrade = `map $http_upgrade $connection_upgrade { "" ""; default upgrade; }` + "\n"
	)
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"built in":          {first + host + alias + upgrade, []string{"best_http_host", "genkan_upstream_host", "connection_upgrade"}},
		"defined again":     {first + host + alias + "map $uri $best_http_host {\n default x;\n}", nil},
		"two keys":          {`map $server_port $pass_port { 1 2; 3 4; default 5; }`, nil},
		"read too early":    {`map $upstream_http_server $genkan_server { "" ""; default $upstream_http_server; }`, nil},
		"order not certain": {"log_format a $http_upgrade;\n" + first + host + upgrade, []string{"best_http_host"}},
		"after an include":  {"include mine.conf;\n" + first + upgrade, nil},
	} {
		var got []string
		for _, m := range simpleMaps(c.text) {
			got = append(got, m.Name)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
