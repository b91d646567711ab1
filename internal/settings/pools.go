package settings

import (
	"fmt"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// maxPoolPorts bounds --gateway-ports, as each port costs NGINX a socket.
const maxPoolPorts = 10000

// poolsFlag reads FIRST-LAST.
type poolsFlag model.Pools

func (f *poolsFlag) Type() string   { return "range" }
func (f *poolsFlag) String() string { return fmt.Sprint(f.First, "-", f.Last) }

func (f *poolsFlag) Set(text string) error {
	ends, err := value.Each(strings.Split(text, "-"), value.IntIn(1024, 65535))
	if err != nil || len(ends) != 2 || ends[1]-ends[0]+1 < len(model.AllPools) || ends[1]-ends[0] >= maxPoolPorts {
		return fmt.Errorf("write a range of %d to %d ports above 1023, such as 20000-20999", len(model.AllPools), maxPoolPorts)
	}
	f.First, f.Last = ends[0], ends[1]
	return nil
}
