package model

import "encoding/json"

// Value is content that NGINX gets once, however many routes use it.
type Value struct {
	// Name is the digest of JSON.
	Name string
	JSON Confidential
}

// MarshalJSON writes the value's name alone.
func (v *Value) MarshalJSON() ([]byte, error) { return json.Marshal(v.Name) }

// UnmarshalJSON reads that name.
func (v *Value) UnmarshalJSON(text []byte) error { return json.Unmarshal(text, &v.Name) }

// Entry returns the JSON that lua/genkan/store/values.lua reads.
func (v *Value) Entry() string { return `{"name":"` + v.Name + `","content":` + string(v.JSON) + `}` }

// Shared is a field that may be large: users, address ranges or certificates. In JSON it is
// the content itself while that is small, and else the name of a Value. Make it with Share.
type Shared[T any] struct {
	Content T
	// Value is nil while the content is small.
	Value *Value
}

// maxInline is the longest JSON that is cheaper to repeat than to name.
const maxInline = 256

// Share wraps content, which must not change afterwards.
func Share[T any](content T) Shared[T] {
	text, _ := json.Marshal(content) // the model is plain data
	if len(text) <= maxInline {
		return Shared[T]{Content: content}
	}
	return Shared[T]{content, &Value{Digest(string(text)), Confidential(text)}}
}

// MarshalJSON implements json.Marshaler.
func (s Shared[T]) MarshalJSON() ([]byte, error) {
	if s.Value != nil {
		return json.Marshal(s.Value)
	}
	return json.Marshal(s.Content)
}

// UnmarshalJSON leaves the content empty if the text only names it.
func (s *Shared[T]) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, &s.Value)
	}
	return json.Unmarshal(text, &s.Content)
}

func (s Shared[T]) value() *Value { return s.Value }
