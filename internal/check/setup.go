package check

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/genkan-ingress/genkan/internal/compile/ingress"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
	"github.com/genkan-ingress/genkan/internal/waf"
)

// Options is what the user knows of the controller. It overrides what the input says.
type Options struct {
	// Flags holds the controller's flags, by name.
	Flags map[string]string
	// Keys holds keys of its ConfigMap.
	Keys map[string]string
	// Trusted lets Ingresses lead to loopback addresses, as a controller with --manifests does.
	Trusted bool
}

func (o Options) namesClass() bool {
	return o.Flags["ingress-class"] != "" || o.Flags["controller-class"] != ""
}

// setup is one controller to check against. Ingresses of different ones never meet.
type setup struct {
	*settings.Options
	// workload is where the flags come from, if from the input.
	workload controller
	// disk is nil unless the input has that workload.
	disk *waf.Disk
	idle []settings.Declaration
	// faults holds what the workload's pod has and Genkan's cannot.
	faults []diagnostic.Diagnostic
	// unvalidated says that ingress-nginx takes annotations as they are written.
	unvalidated bool
	// guessed is the one class that it serves, if no IngressClass and no flag has named that.
	guessed string
	// gateways says that it gets the objects of Gateway API.
	gateways bool
}

const validationFlag = "enable-annotation-validation"

func newSetup(c controller, overrides map[string]string) (*setup, error) {
	s, flags := &setup{Options: &settings.Options{}, workload: c}, pflag.NewFlagSet("", pflag.ContinueOnError)
	s.Bind(flags)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	if err := flags.Parse(c.args); err != nil {
		return nil, fmt.Errorf("the arguments of %s: %w", c.Key, err)
	}
	for name, text := range overrides {
		if err := flags.Set(name, text); err != nil {
			return nil, err
		}
	}
	if _, err := labels.Parse(s.WatchNamespaceSelector); err != nil {
		return nil, fmt.Errorf("--watch-namespace-selector is not a label selector such as team=shop: %w", err)
	}
	s.idle, s.disk, s.faults = settings.Idle(flags), c.disk(), append(c.unknownFlags(flags), c.additions(s.Template)...)
	s.unvalidated = flags.Changed(validationFlag) && flags.Lookup(validationFlag).Value.String() == "false"
	return s, nil
}

// disk returns what the controller's volumes say of its files. Genkan's image is read-only but for /tmp.
func (c controller) disk() *waf.Disk {
	if c.Name == "" {
		return nil
	}
	disk := &waf.Disk{Writable: func(path string, _ bool) bool {
		return filepath.Dir(path) == "/tmp" || slices.ContainsFunc(c.mounts, func(m corev1.VolumeMount) bool { return !m.ReadOnly && under(path, m.MountPath) })
	}}
	for _, mount := range c.mounts {
		if under(mount.MountPath, waf.CoreDir) {
			disk.CoreFiles = append(disk.CoreFiles, mount.MountPath)
		}
	}
	return disk
}

// setups returns the controllers of the input that the options allow, or else one with the default flags.
func (in *Input) setups(options Options) (all []*setup, err error) {
	for _, c := range in.controllers {
		own, err := newSetup(c, nil)
		if err != nil {
			return nil, err
		}
		if cmp.Or(options.Flags["ingress-class"], own.IngressClass) == own.IngressClass && cmp.Or(options.Flags["controller-class"], own.ControllerClass) == own.ControllerClass {
			if own, err = newSetup(c, options.Flags); err != nil {
				return nil, err
			}
			all = append(all, own)
		}
	}
	if len(all) > 0 {
		return all, nil
	}
	only, err := newSetup(controller{}, options.Flags)
	if err == nil && only.ConfigMap.Name == "" {
		only.ConfigMap = in.usualConfigMap()
	}
	return []*setup{only}, err
}

var usualName = regexp.MustCompile(`(ingress-nginx|nginx-ingress|genkan)-controller$|^(genkan|nginx-configuration)$`)

// usualConfigMap returns the one ConfigMap that is named as the charts name the controller's, if there is just one.
func (in *Input) usualConfigMap() (ref value.Ref) {
	for key := range in.objects {
		if key.Kind == store.KindConfigMap && usualName.MatchString(key.Name) {
			if ref.Name != "" {
				return value.Ref{}
			}
			ref = value.Ref{Namespace: key.Namespace, Name: key.Name}
		}
	}
	return ref
}

func classOf(object *store.Ingress) string {
	if name := object.Spec.IngressClassName; name != nil {
		return *name
	}
	return object.Annotations[ingress.LegacyClassAnnotation]
}

// guessClasses returns a setup for each class that the input does not define, and whose name or annotations are NGINX's.
func (in *Input) guessClasses(like *setup, served func(store.Key) bool) (guesses []*setup) {
	classes := map[string]bool{}
	for key, object := range in.objects {
		ingress, is := object.(*store.Ingress)
		if !is || served(key) {
			continue
		}
		class := classOf(ingress)
		clues := class + " " + strings.Join(slices.Collect(maps.Keys(ingress.Annotations)), " ")
		if class != "" && in.objects[store.Key{Kind: store.KindClass, Name: class}] == nil &&
			(strings.Contains(class, "nginx") || strings.Contains(clues, "genkan") || strings.Contains(clues, like.AnnotationsPrefix+"/")) {
			classes[class] = true
		}
	}
	delete(classes, like.IngressClass)
	for _, class := range slices.Sorted(maps.Keys(classes)) {
		options := *like.Options
		options.IngressClass = class
		guesses = append(guesses, &setup{Options: &options, workload: like.workload, disk: like.disk, unvalidated: like.unvalidated, guessed: class})
	}
	return guesses
}
