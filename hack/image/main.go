// Command image joins the base layer and a genkan binary into an image archive that
// docker, podman, containerd, crane and skopeo all read. `make image` runs it.
package main

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"flag"
	"io"
	"log"
	"os"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

var (
	base    = flag.String("base", "", "the base layer, a tar file")
	program = flag.String("binary", "", "the genkan binary")
	arch    = flag.String("arch", "amd64", "the architecture of both")
	version = flag.String("version", "", "Genkan's version, for the image's labels")
	tag     = flag.String("tag", "", "the image's name and tag")
	out     = flag.String("o", "", "the archive to write")
)

func main() {
	flag.Parse()
	if err := build(); err != nil {
		log.Fatal(err)
	}
}

func build() error {
	ref, err := name.NewTag(*tag)
	if err != nil {
		return err
	}
	debian, err := tarball.LayerFromFile(*base, tarball.WithCompressedCaching)
	if err != nil {
		return err
	}
	genkan, err := binaryLayer(*program)
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, config())
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, debian, genkan); err != nil {
		return err
	}
	return tarball.WriteToFile(*out, ref, image)
}

// config says what the last lines of the Dockerfile say.
func config() *v1.ConfigFile {
	return &v1.ConfigFile{OS: "linux", Architecture: *arch, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{
		User:         "101:82",
		Entrypoint:   []string{"/usr/local/bin/genkan"},
		Env:          []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
		ExposedPorts: map[string]struct{}{"80/tcp": {}, "443/tcp": {}, "8443/tcp": {}, "10254/tcp": {}},
		Labels: map[string]string{
			"org.opencontainers.image.source":   "https://github.com/genkan-ingress/genkan",
			"org.opencontainers.image.licenses": "Apache-2.0",
			"org.opencontainers.image.version":  *version,
		},
	}}
}

func binaryLayer(path string) (v1.Layer, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	err = archive.WriteHeader(&tar.Header{
		Name: "usr/local/bin/genkan", Mode: 0o755, Size: int64(len(content)),
		PAXRecords: map[string]string{"SCHILY.xattr.security.capability": mayBindLowPorts()},
	})
	if err != nil {
		return nil, err
	}
	if _, err := archive.Write(content); err != nil {
		return nil, err
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(layer.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
}

// mayBindLowPorts is the attribute that `setcap cap_net_bind_service=+p` writes, made
// here because setcap needs root. The Dockerfile says why the binary carries it.
func mayBindLowPorts() string {
	const revision2, netBindService = 0x02000000, 10
	attribute := make([]byte, 20)
	binary.LittleEndian.PutUint32(attribute, revision2)
	binary.LittleEndian.PutUint32(attribute[4:], 1<<netBindService)
	return string(attribute)
}
