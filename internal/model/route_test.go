package model

import (
	"reflect"
	"testing"
)

func TestSurelyEqualsLooksAtEveryField(t *testing.T) {
	for field := range reflect.TypeFor[Route]().Fields() {
		var changed Route
		switch v := reflect.ValueOf(&changed).Elem().FieldByIndex(field.Index); v.Kind() {
		case reflect.String:
			v.SetString("x")
		case reflect.Bool:
			v.SetBool(true)
		case reflect.Int:
			v.SetInt(1)
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		if got := changed.SurelyEquals(&Route{}) || new(Route).SurelyEquals(&changed); got != (field.Name == "Policy") {
			t.Errorf("with another %s, SurelyEquals says %v", field.Name, got)
		}
	}
}
