package link

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/genkan-ingress/genkan/internal/dataplane"
	"github.com/genkan-ingress/genkan/internal/model"
)

// filler sets every field that a type has, so that a new one is tested without a new line.
type filler struct {
	t *testing.T
	// hollow makes every number, text, list and map empty, but none of them nil.
	hollow bool
	count  int
	// inside counts the structs that are being filled, to end recursive types.
	inside map[reflect.Type]int
}

func (f *filler) fill(v reflect.Value) {
	f.count++
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		f.fillStruct(v)
	case kind == reflect.Pointer:
		if f.inside[v.Type().Elem()] < 2 {
			v.Set(reflect.New(v.Type().Elem()))
			f.fill(v.Elem())
		}
	case kind == reflect.Slice:
		length := 1
		if f.hollow && isPlain(v.Type().Elem()) || f.inside[v.Type().Elem()] >= 2 {
			length = 0
		}
		v.Set(reflect.MakeSlice(v.Type(), length, length))
		for i := range length {
			f.fill(v.Index(i))
		}
	case kind == reflect.Map:
		f.fillMap(v)
	case f.hollow && isPlain(v.Type()):
	case kind == reflect.String:
		v.SetString(fmt.Sprint("text\xff", f.count))
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(-int64(f.count%100 + 1))
	case v.CanUint():
		v.SetUint(uint64(f.count%100 + 1))
	case v.CanFloat():
		v.SetFloat(float64(f.count) + 0.1)
	default:
		f.t.Fatalf("a %s cannot be sent to the proxy", v.Type())
	}
}

func isPlain(t reflect.Type) bool { return t.Kind() <= reflect.Float64 || t.Kind() == reflect.String }

func (f *filler) fillMap(v reflect.Value) {
	v.Set(reflect.MakeMap(v.Type()))
	if f.hollow && isPlain(v.Type().Elem()) {
		return
	}
	key, entry := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	f.fill(key)
	f.fill(entry)
	v.SetMapIndex(key, entry)
	if entry.Kind() == reflect.Pointer { // a deletion
		v.SetMapIndex(reflect.ValueOf("gone").Convert(key.Type()), reflect.Zero(entry.Type()))
	}
}

func (f *filler) fillStruct(v reflect.Value) {
	if _, isTime := v.Interface().(time.Time); isTime {
		v.Set(reflect.ValueOf(time.Unix(int64(f.count), 7)))
		return
	}
	f.inside[v.Type()]++
	for field, value := range v.Fields() {
		if !field.IsExported() {
			f.t.Fatalf("%s.%s is not exported, so the proxy would not get it", v.Type(), field.Name)
		}
		f.fill(value)
	}
	f.inside[v.Type()]--
	switch part := v.Addr().Interface().(type) {
	case *model.Value:
		part.Name = fmt.Sprint(f.hollow, f.count)
	case *model.Profile:
		part.ID = fmt.Sprint(f.hollow, f.count)
	}
	if isShared(v.Type()) { // the proxy needs only one of the two
		v.FieldByName("Value").SetZero()
	}
}

func roundTrip(t *testing.T, message *toProxy) (received *toProxy, size int) {
	t.Helper()
	var wire bytes.Buffer
	if err := newEncoder(&wire).write(message); err != nil {
		t.Fatal(err)
	}
	size = wire.Len()
	received, err := newDecoder(&wire).read()
	if err != nil {
		t.Fatal(err)
	}
	return received, size
}

func TestEveryFieldReachesTheProxy(t *testing.T) {
	for _, hollow := range []bool{false, true} {
		sent := &toProxy{}
		(&filler{t: t, hollow: hollow, inside: map[reflect.Type]int{}}).fill(reflect.ValueOf(sent).Elem())
		received, _ := roundTrip(t, sent)
		if diff := cmp.Diff(sent, received); diff != "" {
			t.Errorf("with hollow %t (-sent +received):\n%s", hollow, diff)
		}
	}
}

// Merge and held go by these kinds.
func TestDeltaHasOnlyKindsThatCanBeMerged(t *testing.T) {
	for field := range reflect.TypeFor[model.Delta]().Fields() {
		kind := field.Type.Kind()
		named := kind == reflect.Map && field.Type.Key().Kind() == reflect.String && field.Type.Elem().Kind() == reflect.Pointer
		if !named && kind != reflect.Pointer && kind != reflect.Slice {
			t.Errorf("Delta.%s is neither entries by name, nor a pointer to a replacement, nor a list of additions", field.Name)
		}
	}
}

func TestWhatHostsShareIsSentOnceAndHeldOnce(t *testing.T) {
	const large = 100_000
	ranges := model.Share([]string{strings.Repeat("1", large)})
	profile := model.Profile{Snippet: strings.Repeat("2", large)}.WithID()
	hosts := map[string]*model.Host{}
	for i := range 50 {
		policy := &model.Policy{Limits: &model.Limits{Exempt: ranges}}
		hosts[fmt.Sprint(i)] = &model.Host{Policies: []*model.Policy{policy}, Values: []*model.Value{ranges.Value}, Profiles: []*model.Profile{profile}}
	}
	message := &toProxy{Update: &dataplane.Update{Delta: model.Delta{Hosts: hosts}}}
	first, size := roundTrip(t, message)
	if size > 3*large {
		t.Errorf("the message has %d bytes", size)
	}
	second, _ := roundTrip(t, message)
	a, b := first.Update.Delta.Hosts["1"], second.Update.Delta.Hosts["2"]
	if a.Values[0] != b.Values[0] || a.Profiles[0] != b.Profiles[0] || a.Values[0].JSON != ranges.Value.JSON {
		t.Error("two messages have not left one copy of the value and the profile")
	}
	want, _ := json.Marshal(hosts["1"])
	if got, _ := json.Marshal(a); string(got) != string(want) || strings.Count(string(got), ranges.Value.Name) != 2 {
		t.Errorf("NGINX would get %.300s, want %.300s", got, want)
	}
}

func TestThePoliciesThatALargeHostKeepsAreSentOnce(t *testing.T) {
	var wire bytes.Buffer
	out, in := newEncoder(&wire), newDecoder(&wire)
	send := func(host *model.Host) (size int) {
		t.Helper()
		if err := out.write(&toProxy{Update: &dataplane.Update{Delta: model.Delta{Hosts: map[string]*model.Host{"shop": host}}}}); err != nil {
			t.Fatal(err)
		}
		size = wire.Len()
		received, err := in.read()
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(host, received.Update.Delta.Hosts["shop"]); diff != "" {
			t.Fatalf("(-sent +received):\n%s", diff)
		}
		return size
	}
	policies := make([]*model.Policy, 2*leastKept)
	for i := range policies {
		policies[i] = &model.Policy{Source: model.Source{Name: fmt.Sprint(i)}}
	}
	whole := send(&model.Host{Policies: policies})
	for _, changed := range [][]*model.Policy{slices.Concat([]*model.Policy{{Closed: 503}}, policies), policies[7:]} {
		if size := send(&model.Host{Policies: changed}); size > whole/5 {
			t.Errorf("a change has %d bytes, and the whole host %d", size, whole)
		}
	}
	send(nil)
	send(&model.Host{Policies: policies})
}
