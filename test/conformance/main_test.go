//go:build conformance

// Package conformance runs Gateway API's own suite against Genkan, with no container runtime.
// docs/conformance.md says how to run it.
package conformance

import (
	"cmp"
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/gateway-api/conformance"
	confv1 "sigs.k8s.io/gateway-api/conformance/apis/v1"
	"sigs.k8s.io/gateway-api/conformance/tests"
	"sigs.k8s.io/gateway-api/conformance/utils/config"
	"sigs.k8s.io/gateway-api/conformance/utils/flags"
	"sigs.k8s.io/gateway-api/conformance/utils/suite"
	"sigs.k8s.io/gateway-api/pkg/features"

	"github.com/genkan-ingress/genkan/internal/version"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func TestMain(m *testing.M) {
	if os.Getenv(dnsVariable) != "" {
		serveDNS()
	}
	harness.Isolate(m, func() error {
		flag.Parse()
		return cmp.Or(reachIntoSuite("test.run"), reachIntoSuite("test.skip"))
	})
}

// reachIntoSuite lets a pattern name the suite's tests, which are subtests, without their parent.
func reachIntoSuite(name string) error {
	const parent = "TestConformance"
	pattern := flag.Lookup(name).Value.String()
	first, _, _ := strings.Cut(pattern, "/")
	if matches, err := regexp.MatchString(first, parent); matches || err != nil {
		return err
	}
	if first == pattern {
		pattern = "(" + pattern + ")" // or a | in it would part it from the parent
	}
	return flag.Set(name, parent+"/"+pattern)
}

func TestConformance(t *testing.T) {
	server := startCluster(t)
	startGenkan(t, server)

	options := suiteOptions(t)
	all := gatewayTests(t)
	chosen := choose(t, all, options.RunTest)
	options.RunTest = "" // with it, the suite would not read the features from the class
	results := &results{maySkip: options.SkipTests}
	options.Hook = results.record

	runner, err := suite.NewConformanceTestSuite(options)
	harness.Check(t, err)
	runner.Setup(t, chosen)
	// Parallel tests run after this function has returned.
	t.Cleanup(func() { results.finish(t, runner, len(all), options.ReportOutputPath) })
	harness.Check(t, runner.Run(t, chosen))
}

// gatewayTests leaves out the tests for service meshes.
func gatewayTests(t *testing.T) []suite.ConformanceTest {
	all := slices.DeleteFunc(slices.Clone(tests.ConformanceTests), func(test suite.ConformanceTest) bool {
		return slices.Contains(test.Features, features.SupportMesh)
	})
	// Some tests that are marked as parallel grant the very Secret that others expect to be refused.
	for i, test := range all {
		all[i].Parallel = test.Parallel && !makesGrants(t, test)
	}
	return all
}

func makesGrants(t *testing.T, test suite.ConformanceTest) bool {
	return slices.ContainsFunc(test.Manifests, func(path string) bool {
		text, err := conformance.Manifests.ReadFile(path)
		harness.Check(t, err)
		return strings.Contains(string(text), "kind: ReferenceGrant")
	})
}

// choose returns the tests of -run-test, whose names are separated by commas.
func choose(t *testing.T, all []suite.ConformanceTest, names string) (chosen []suite.ConformanceTest) {
	if names == "" {
		return all
	}
	for name := range strings.SplitSeq(names, ",") {
		i := slices.IndexFunc(all, func(test suite.ConformanceTest) bool { return test.ShortName == name })
		if i < 0 {
			t.Fatalf("-run-test: the suite has no Gateway test %q", name)
		}
		chosen = append(chosen, all[i])
	}
	return chosen
}

func suiteOptions(t *testing.T) suite.ConformanceOptions {
	const home = "https://github.com/genkan-ingress/genkan"
	options := conformance.DefaultOptions(t)
	options.GatewayClassName = className
	options.CleanupBaseResources = false // the whole cluster goes
	options.ConformanceProfiles = []suite.ConformanceProfileName{
		suite.GatewayHTTPConformanceProfileName, suite.GatewayGRPCConformanceProfileName, suite.GatewayTLSConformanceProfileName,
		suite.GatewayTCPConformanceProfileName, suite.GatewayUDPConformanceProfileName,
	}
	options.Implementation = confv1.Implementation{
		Organization: "genkan-ingress", Project: "genkan", URL: home, Version: "v" + version.Source, Contact: []string{home + "/issues"},
	}
	options.UsableNetworkAddresses = []gatewayv1.GatewaySpecAddress{{Type: new(gatewayv1.IPAddressType), Value: staticRange.Addr().Next().String()}}
	options.UnusableNetworkAddresses = []gatewayv1.GatewaySpecAddress{{Type: new(gatewayv1.IPAddressType), Value: "198.51.100.1"}}
	shortenWaits(&options.TimeoutConfig)
	flags.ApplyAll(&options.ConfigurableOptions) // again, so that the command line wins
	return options
}

// shortenWaits makes a failure cost one minute, and not the several that a cloud's load balancer may need.
func shortenWaits(timeouts *config.TimeoutConfig) {
	for _, wait := range []*time.Duration{
		&timeouts.GatewayMustHaveAddress, &timeouts.GatewayMustHaveCondition, &timeouts.ListenerSetMustHaveCondition,
		&timeouts.GWCMustBeAccepted, &timeouts.NamespacesMustBeReady,
	} {
		*wait = time.Minute
	}
}
