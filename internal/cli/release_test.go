package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/test/e2e/released"
)

const releaseDir = "../../test/e2e/testdata/format-1/"

// commandFacts lists a command, its flags and its subcommands, hidden ones included.
func commandFacts(command *cobra.Command) []string {
	command.InitDefaultHelpCmd()
	command.InitDefaultHelpFlag()
	command.InitDefaultVersionFlag()
	facts := []string{command.CommandPath()}
	command.Flags().VisitAll(func(f *pflag.Flag) {
		standard := strings.Replace(f.DefValue, nginx.DefaultRuntimeDir(), "TMPDIR/genkan-UID", 1)
		facts = append(facts, fmt.Sprintf("%s --%s takes %s, default %q", command.CommandPath(), f.Name, f.Value.Type(), standard))
		if f.Shorthand != "" {
			facts = append(facts, fmt.Sprintf("%s --%s is also -%s", command.CommandPath(), f.Name, f.Shorthand))
		}
	})
	for _, subcommand := range command.Commands() {
		facts = append(facts, commandFacts(subcommand)...)
	}
	return facts
}

// settingFacts lets a name that had no effect gain one.
func settingFacts(name string, state settings.State, details ...string) []string {
	facts := []string{name + " is known"}
	if state == settings.Works {
		facts = append(facts, strings.Join(append([]string{name + " works"}, details...), ", "))
	}
	return facts
}

func TestReleasedCommandsAndFlagsRemain(t *testing.T) {
	root := rootCommand()
	root.InitDefaultCompletionCmd()
	facts := commandFacts(root)
	for _, flag := range settings.Flags() {
		facts = append(facts, settingFacts("genkan --"+flag.Name, flag.State)[1:]...)
	}
	released.Keep(t, releaseDir+"commands.txt", facts)
}

func TestReleasedConfigMapKeysRemain(t *testing.T) {
	var facts []string
	for _, key := range settings.Keys() {
		facts = append(facts, settingFacts(key.Name, key.State, fmt.Sprintf("default %q", key.Default), "in templates .Config."+key.Field)...)
	}
	released.Keep(t, releaseDir+"configmap.txt", facts)
}

func TestReleasedAnnotationsRemain(t *testing.T) {
	var facts []string
	for _, a := range annotation.All() {
		facts = append(facts, settingFacts(a.Name, a.State, fmt.Sprintf("default %q", a.Default), fmt.Sprintf("ConfigMap key %q", a.Key), "risk "+a.Risk.String())...)
	}
	released.Keep(t, releaseDir+"annotations.txt", facts)
}
