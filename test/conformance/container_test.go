//go:build conformance

package conformance

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// container is a pod's program, in a network namespace of its own because it listens on every address.
type container struct {
	cmd     *exec.Cmd
	address string

	mu  sync.Mutex
	log []logLine
}

type logLine struct {
	at   time.Time
	text string
}

// enterPod sets up the pod's end of its link to the node. Its arguments are the program, the address and the link's name.
const enterPod = `PATH=/usr/sbin:/sbin:/usr/bin:/bin
ip link add eth0 type veth peer name "$2" netns $PPID
ip address add "$1/32" dev eth0
ip link set eth0 up
ip route add default dev eth0
echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start
exec "$0"`

var lastContainer atomic.Int32

func (n *node) startContainer(ctx context.Context, pod *corev1.Pod) (*container, error) {
	root := filepath.Join(os.TempDir(), string(pod.UID))
	if err := n.writeVolumes(ctx, pod, root); err != nil {
		return nil, err
	}
	program, env := n.echo, environment(pod, root)
	switch image := pod.Spec.Containers[0].Image; {
	case strings.Contains(image, "coredns"):
		program, env = fmt.Sprintf("/proc/%d/exe", os.Getpid()), append(env, dnsVariable+"=1")
	case !strings.Contains(image, "echo-basic"):
		return nil, errors.New("nothing stands in for the image " + image)
	}

	number := lastContainer.Add(1)
	link, c := fmt.Sprint("pod", number), &container{address: fmt.Sprintf("10.244.%d.%d", 1+number/250, 1+number%250)}
	c.cmd = exec.Command("sh", "-ec", enterPod, program, c.address, link)
	c.cmd.Env, c.cmd.SysProcAttr = env, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	firstLine, err := c.start()
	if err != nil {
		return nil, err
	}
	wire := exec.Command("ip", "-batch", "-")
	wire.Stdin = strings.NewReader(fmt.Sprintf("link set %[1]s up\nroute add %s dev %[1]s src %[3]s\n", link, c.address, nodeAddress))
	if text, err := wire.CombinedOutput(); err != nil {
		c.kill()
		return nil, fmt.Errorf("no network: %s: %s", firstLine, text)
	}
	return c, nil
}

// start waits for the first line, in which each of the programs says that it listens.
func (c *container) start() (firstLine string, err error) {
	out, err := c.cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	c.cmd.Stderr = c.cmd.Stdout
	if err := c.cmd.Start(); err != nil {
		return "", err
	}
	lines := bufio.NewScanner(out)
	lines.Scan()
	firstLine = lines.Text()
	go func() {
		for lines.Scan() {
			c.mu.Lock()
			c.log = append(c.log, logLine{time.Now(), lines.Text()})
			c.mu.Unlock()
		}
		_ = c.cmd.Wait() // it only ends by kill
	}()
	return firstLine, nil
}

func (c *container) kill() {
	if c != nil {
		_ = c.cmd.Process.Kill() // an earlier round may have done it
	}
}

func (c *container) writeLog(w io.Writer, since time.Time) {
	c.mu.Lock()
	lines := c.log
	c.mu.Unlock()
	for _, line := range lines {
		if !line.at.Before(since) {
			fmt.Fprintln(w, line.text)
		}
	}
}

// environment points the variables that name files into root, where the volumes are.
func environment(pod *corev1.Pod, root string) (env []string) {
	fields := map[string]string{"metadata.name": pod.Name, "metadata.namespace": pod.Namespace}
	for _, v := range pod.Spec.Containers[0].Env {
		if v.ValueFrom != nil {
			v.Value = fields[v.ValueFrom.FieldRef.FieldPath]
		} else if strings.HasPrefix(v.Value, "/") {
			v.Value = root + v.Value
		}
		env = append(env, v.Name+"="+v.Value)
	}
	return env
}

func (n *node) writeVolumes(ctx context.Context, pod *corev1.Pod, root string) error {
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		files, err := n.readVolume(ctx, pod.Namespace, pod.Spec.Volumes[i])
		if err != nil {
			return err
		}
		dir := filepath.Join(root, mount.MountPath)
		for name, content := range files {
			if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, name), content, 0o600)); err != nil {
				return err
			}
		}
	}
	return nil
}

// readVolume returns the files that a volume lists as its items.
func (n *node) readVolume(ctx context.Context, namespace string, volume corev1.Volume) (map[string][]byte, error) {
	files := map[string][]byte{}
	if source := volume.Secret; source != nil {
		secret, err := n.api.CoreV1().Secrets(namespace).Get(ctx, source.SecretName, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		for _, item := range source.Items {
			files[item.Path] = secret.Data[item.Key]
		}
	}
	if source := volume.ConfigMap; source != nil {
		configMap, err := n.api.CoreV1().ConfigMaps(namespace).Get(ctx, source.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		for _, item := range source.Items {
			files[item.Path] = []byte(configMap.Data[item.Key])
		}
	}
	return files, nil
}

// dnsVariable makes the test binary stand in for CoreDNS.
const dnsVariable = "GENKAN_CONFORMANCE_DNS"

// serveDNS answers every query with no records. The suite's UDPRoute test asks only for an answer.
func serveDNS() {
	const flagsByte, responseBit = 2, 0x80
	conn, err := net.ListenPacket("udp", ":53")
	fmt.Println("listening:", err)
	for message := make([]byte, 512); err == nil; {
		var size int
		var client net.Addr
		if size, client, err = conn.ReadFrom(message); err == nil {
			message[flagsByte] |= responseBit
			_, err = conn.WriteTo(message[:size], client)
		}
	}
	os.Exit(1)
}
