package model

import (
	"reflect"
	"testing"
)

// A new feature must not be left out of explanations. Switches and strings are mostly options of other filters.
func TestEveryFilterOfAPolicyIsNamed(t *testing.T) {
	for field := range reflect.TypeFor[Policy]().Fields() {
		if kind := field.Type.Kind(); (kind == reflect.Pointer || kind == reflect.Slice) && field.Tag.Get("filter") == "" {
			t.Errorf(`give Policy.%s the tag filter:"its-name", or filter:"-" if it is no filter`, field.Name)
		}
	}
}

func TestFiltersDescribeThemselves(t *testing.T) {
	policy := &Policy{
		MaxBody: 1 << 20, Closed: 503, Bandwidth: &Bandwidth{Rate: 2048},
		Script: []Step{{Return: &Return{Code: 204}}}, InputHeaders: []Header{{"Authorization", Literal("token")}},
	}
	for id, want := range map[string]string{
		"maxBody": "at most 1m", "bandwidth": "2k a second", "script": "return 204", "inputHeaders": "sets Authorization",
		"closed": "the Ingress is broken; its Events and genkan check say why", "cors": "",
	} {
		filter, found := FindFilter(id)
		if !found {
			t.Fatalf("there is no filter %s", id)
		}
		if got, used := filter.Describe(policy), filter.UsedBy(policy); got != want || used != (want != "") {
			t.Errorf("%s: got %q, used: %t; want %q", id, got, used, want)
		}
	}
}
