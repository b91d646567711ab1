package kube

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Item is a pointer to an object of a built-in kind.
type Item interface {
	runtime.Object
	Unmarshal(protobuf []byte) error
}

// The numbers of protobuf fields: of runtime.Unknown, which wraps each answer, and of every list.
const (
	envelopeContent = 2
	listMetadata    = 1
	listItem        = 2
)

const protobufMagic = "k8s\x00"

// ReadList decodes the answer to a list request one item at a time, each into a copy of empty. An API server that
// answers from its cache sends no pages, and the whole list as Go values would be several times what is kept of it.
// After an error, the items that take has had are not the whole list.
func ReadList(answer io.Reader, empty Item, take func(runtime.Object)) (metadata metav1.ListMeta, err error) {
	in := bufio.NewReader(answer)
	if magic, _ := in.Peek(len(protobufMagic)); string(magic) != protobufMagic {
		return readJSONList(in, empty, take)
	}
	_, _ = in.Discard(len(protobufMagic)) // they are in the buffer
	var text bytes.Buffer
	hasMetadata := false
	err = eachField(in, func(number uint64, content io.Reader) error {
		if number != envelopeContent {
			return nil
		}
		return eachField(bufio.NewReader(content), func(number uint64, content io.Reader) error {
			text.Reset()
			if _, err := text.ReadFrom(content); err != nil {
				return err
			}
			switch number {
			case listMetadata:
				hasMetadata = true
				return metadata.Unmarshal(text.Bytes())
			case listItem:
				item := empty.DeepCopyObject().(Item)
				if err := item.Unmarshal(text.Bytes()); err != nil {
					return err
				}
				take(item)
			}
			return nil
		})
	})
	if err == nil && !hasMetadata {
		err = io.ErrUnexpectedEOF
	}
	return metadata, err
}

// eachField visits the fields of a message in which all have a length, as those of lists and their envelope do.
func eachField(in *bufio.Reader, visit func(number uint64, content io.Reader) error) error {
	const hasLength = 2
	for {
		tag, err := binary.ReadUvarint(in)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		length, err := binary.ReadUvarint(in)
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
		if tag&7 != hasLength {
			return fmt.Errorf("the list's field %d is of an unknown type", tag>>3)
		}
		content := &exactReader{in, length}
		if err := visit(tag>>3, content); err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, content); err != nil {
			return err
		}
	}
}

// exactReader fails if its source ends early, so that a list that is cut short never passes for a shorter one.
type exactReader struct {
	source io.Reader
	left   uint64
}

func (r *exactReader) Read(into []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	n, err := r.source.Read(into[:min(uint64(len(into)), r.left)])
	r.left -= uint64(n)
	if errors.Is(err, io.EOF) && r.left > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// readJSONList is for a proxy before the API server that does not speak protobuf.
func readJSONList(in io.Reader, empty Item, take func(runtime.Object)) (metav1.ListMeta, error) {
	var list struct {
		Metadata *metav1.ListMeta
		Items    []json.RawMessage
	}
	if err := json.NewDecoder(in).Decode(&list); err != nil {
		return metav1.ListMeta{}, err
	}
	if list.Metadata == nil || list.Metadata.ResourceVersion == "" && list.Items == nil {
		return metav1.ListMeta{}, errors.New("the answer is not a list")
	}
	for _, text := range list.Items {
		item := empty.DeepCopyObject()
		if err := utiljson.Unmarshal(text, item); err != nil {
			return metav1.ListMeta{}, err
		}
		take(item)
	}
	return *list.Metadata, nil
}
