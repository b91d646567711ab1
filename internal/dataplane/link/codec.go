package link

import (
	"bufio"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"weak"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/genkan-ingress/genkan/internal/model"
)

// The watcher's messages follow their Go types. MessagePack suits that: unlike gob it keeps nil apart
// from zero and from empty, and unlike JSON it ignores the tags that shape the model for Lua.
// All that is added here is that what many hosts share is sent once, and held once.

// encoder writes whole messages.
type encoder struct {
	*bufio.Writer
	// sent holds the shared parts that the current message has had.
	sent map[partName]bool
	last lastPolicies
}

// decoder reads whole messages.
type decoder struct {
	*bufio.Reader
	// received holds the shared parts that the current message has had.
	received map[partName]reflect.Value
	last     lastPolicies
}

type partName struct {
	kind reflect.Type
	name string
}

func newEncoder(to io.Writer) *encoder {
	return &encoder{Writer: bufio.NewWriterSize(to, 64<<10), last: lastPolicies{}}
}

func newDecoder(from io.Reader) *decoder {
	return &decoder{Reader: bufio.NewReaderSize(from, 64<<10), last: lastPolicies{}}
}

func (e *encoder) write(message *toProxy) error {
	registerParts()
	e.sent = map[partName]bool{}
	out := msgpack.NewEncoder(e)
	out.UseArrayEncodedStructs(true) // both sides have the same types
	out.UseCompactInts(true)
	if err := out.Encode(e.last.pack(message)); err != nil {
		return err
	}
	return e.Flush()
}

func (d *decoder) read() (*toProxy, error) {
	registerParts()
	d.received = map[partName]reflect.Value{}
	defer func() { d.received = nil }()
	packed := &frame{}
	if err := msgpack.NewDecoder(d).Decode(packed); err != nil {
		return nil, err
	}
	return d.last.unpack(packed)
}

var registerParts = sync.OnceFunc(func() {
	registerPart(func(v *model.Value) string { return v.Name })
	registerPart(func(p *model.Profile) string { return p.ID })
	eachStruct(reflect.TypeFor[toProxy](), map[reflect.Type]bool{}, func(t reflect.Type) {
		if isShared(t) {
			msgpack.Register(reflect.Zero(t).Interface(), encodeShared, decodeShared)
		}
	})
})

// registerPart has a type that is named by a digest of its content sent in full only once in each message.
func registerPart[T any](nameOf func(*T) string) {
	kind, held := reflect.TypeFor[T](), &interner[T]{parts: map[string]weak.Pointer[T]{}}
	encode := func(out *msgpack.Encoder, v reflect.Value) error {
		if v.IsNil() {
			return out.EncodeString("")
		}
		sent, name := out.Writer().(*encoder).sent, partName{kind, nameOf(v.Interface().(*T))}
		if name.name == "" {
			return fmt.Errorf("a %s has no name", kind)
		}
		if err := out.EncodeString(name.name); err != nil || sent[name] {
			return err
		}
		sent[name] = true
		return out.EncodeValue(v.Elem())
	}
	decode := func(in *msgpack.Decoder, v reflect.Value) error {
		text, err := in.DecodeString()
		if err != nil || text == "" {
			return err
		}
		received, name := in.Buffered().(*decoder).received, partName{kind, text}
		if _, had := received[name]; !had {
			part := new(T)
			if err := in.DecodeValue(reflect.ValueOf(part).Elem()); err != nil {
				return err
			}
			received[name] = reflect.ValueOf(held.intern(text, part))
		}
		v.Set(received[name])
		return nil
	}
	msgpack.Register((*T)(nil), encode, decode)
}

// interner keeps one copy of each part, for as long as something else refers to it.
type interner[T any] struct {
	mu    sync.Mutex
	parts map[string]weak.Pointer[T]
}

func (i *interner[T]) intern(name string, part *T) *T {
	i.mu.Lock()
	defer i.mu.Unlock()
	if held := i.parts[name].Value(); held != nil {
		return held
	}
	i.parts[name] = weak.Make(part)
	runtime.AddCleanup(part, i.forget, name)
	return part
}

func (i *interner[T]) forget(name string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.parts[name].Value() == nil {
		delete(i.parts, name)
	}
}

// isShared reports whether a type is a model.Shared of something.
func isShared(t reflect.Type) bool {
	return t.PkgPath() == reflect.TypeFor[model.Value]().PkgPath() && strings.HasPrefix(t.Name(), "Shared[")
}

// encodeShared leaves out a content that has a Value, which is all that NGINX gets of it.
func encodeShared(out *msgpack.Encoder, v reflect.Value) error {
	value := v.FieldByName("Value")
	if err := out.EncodeValue(value); err != nil || !value.IsNil() {
		return err
	}
	return out.EncodeValue(v.FieldByName("Content"))
}

func decodeShared(in *msgpack.Decoder, v reflect.Value) error {
	value := v.FieldByName("Value")
	if err := in.DecodeValue(value); err != nil || !value.IsNil() {
		return err
	}
	return in.DecodeValue(v.FieldByName("Content"))
}

// eachStruct visits the struct types that a type is made of, each once.
func eachStruct(t reflect.Type, seen map[reflect.Type]bool, visit func(reflect.Type)) {
	if seen[t] {
		return
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		eachStruct(t.Elem(), seen, visit)
	case reflect.Struct:
		visit(t)
		for field := range t.Fields() {
			if field.IsExported() {
				eachStruct(field.Type, seen, visit)
			}
		}
	}
}
