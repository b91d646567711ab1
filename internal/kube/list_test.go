package kube

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

func TestListIsReadWholeOrFails(t *testing.T) {
	secret := func(name string, size int) corev1.Secret {
		return corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Data: map[string][]byte{"key": bytes.Repeat([]byte(name), size)}}
	}
	codecs := serializer.NewCodecFactory(scheme())
	for _, format := range []string{runtime.ContentTypeProtobuf, runtime.ContentTypeJSON} {
		for _, items := range [][]corev1.Secret{nil, {secret("a", 1), secret("b", 5000), secret("c", 200)}} {
			want := &corev1.SecretList{ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "next"}, Items: items}
			info, _ := runtime.SerializerInfoForMediaType(codecs.SupportedMediaTypes(), format)
			answer, err := runtime.Encode(codecs.EncoderForVersion(info.Serializer, corev1.SchemeGroupVersion), want)
			if err != nil {
				t.Fatal(err)
			}
			for end := range len(answer) + 1 {
				if end > 300 && end < len(answer)-400 {
					continue // all of that is within one item
				}
				got := &corev1.SecretList{}
				got.ListMeta, err = ReadList(iotest.DataErrReader(bytes.NewReader(answer[:end])), &corev1.Secret{}, func(item runtime.Object) {
					got.Items = append(got.Items, *item.(*corev1.Secret))
				})
				if err != nil && end == len(answer) {
					t.Fatalf("%s: %v", format, err)
				} else if err == nil && !reflect.DeepEqual(got, want) {
					t.Fatalf("%s, %d of %d bytes: no error, but another list, of %d items", format, end, len(answer), len(got.Items))
				}
			}
		}
	}
}

func TestOtherAnswersAreNotEmptyLists(t *testing.T) {
	for _, answer := range []string{"", "{}", "null", "<html>", `{"kind":"Status","metadata":{}}`, protobufMagic, protobufMagic + "\x12\x00", protobufMagic + "\x10\x01"} {
		if _, err := ReadList(strings.NewReader(answer), &corev1.Secret{}, func(runtime.Object) {}); err == nil {
			t.Errorf("%q passes for a list", answer)
		}
	}
}
