// Package e2e tests the genkan binary from the outside, with real NGINX and real traffic.
package e2e

import (
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
