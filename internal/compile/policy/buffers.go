package policy

import (
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Bodies and buffers. lua/genkan/filters/body_size.lua holds requests to the limit.
var (
	bodySize         = annotation.Size("proxy-body-size", annotation.Medium, "The largest request body; 0 means no limit.").Inherits().Reloads(annotation.IfStreamed)
	requestBuffering = annotation.OnOff("proxy-request-buffering", annotation.Low, "Read a request's whole body before calling the backend.").Inherits().Reloads(annotation.NewProfile)
	bodyBufferSize   = annotation.Size("client-body-buffer-size", annotation.Low, "How much of a request's body is buffered in memory. The rest goes to a temporary file.").Inherits().Reloads(annotation.NewProfile)
	bufferSize       = annotation.Size("proxy-buffer-size", annotation.Low, "The size of the buffer for a response's headers, and of each buffer for the response's body. If it is set nowhere, most responses get 256k.").Inherits().Reloads(annotation.NewProfile)
	buffering        = annotation.OnOff("proxy-buffering", annotation.Low, "Buffer the backend's response, so that a slow client does not hold the backend up.").Inherits().Reloads(annotation.NewProfile)
	buffersNumber    = annotation.Int("proxy-buffers-number", annotation.Low, 1, 65536, "With proxy-buffering, the number of buffers for a response's body.").Inherits().Reloads(annotation.NewProfile)
	busyBuffersSize  = annotation.Size("proxy-busy-buffers-size", annotation.Low, "With proxy-buffering, the total size of the buffers that may be busy sending to the client.").Inherits().Reloads(annotation.NewProfile)
	maxTempFileSize  = annotation.Size("proxy-max-temp-file-size", annotation.Low, "With proxy-buffering, how much of a response may be buffered on disk; 0 means none.").Inherits().Reloads(annotation.NewProfile)
)

// buffersPerCap bounds a response's buffers together, in multiples of max-buffer-size.
const buffersPerCap = 16

func init() { register(normal, readBuffers) }

func readBuffers(in *Reader) {
	limit, profile := bodySize.Get(in.Reader), in.profile
	in.policy.MaxBody = int64(limit)
	if profile.Protocol == model.GRPC {
		bindStreamedBody(in, limit)
		return
	}
	profile.Buffer = cappedTier(in, bufferSize, bufferTiers)
	profile.BodyBuffer = cappedTier(in, bodyBufferSize, bodyBufferTiers)
	if profile.Protocol != model.HTTP {
		return
	}
	if !requestBuffering.Get(in.Reader) {
		bindStreamedBody(in, limit)
		profile.StreamBody, profile.Buffer, profile.BodyBuffer = true, max(profile.Buffer, int64(bufferTiers[1])), int64(bodyBufferTiers[0])
	}
	if buffering.Get(in.Reader) {
		readResponseBuffers(in)
	}
	// Buffering has many buffers of one size, and streaming a profile for each limit, so both keep the small size.
	profile.LargeBuffer = profile.Buffers == 0 && !profile.StreamBody && !choseBufferSize(in) && in.Config.MaxBufferSize >= model.LargeBufferSize
}

func choseBufferSize(in *Reader) bool {
	_, annotated := bufferSize.Lookup(in.Reader)
	return annotated || in.Config.Data[bufferSize.Key] != ""
}

// bindStreamedBody leaves a body of unknown length to the profile's limit. A limit
// below 1 MiB is meant to be tight, so it is kept to the KiB.
func bindStreamedBody(in *Reader, limit value.Size) {
	in.policy.Upstream.Bounded, in.policy.Upstream.Streamed = true, true
	in.profile.MaxBody = tier(streamedTiers, int64(limit))
	if limit < value.MiB {
		in.profile.MaxBody = int64((limit + value.KiB - 1) / value.KiB * value.KiB)
	}
}

func cappedTier(in *Reader, size *annotation.Annotation[value.Size], tiers []value.Size) int64 {
	asked, most := size.Get(in.Reader), in.Config.MaxBufferSize
	if size.Has(in.Reader) && asked > most {
		in.Warn(size.Name, diagnostic.Differs, "%s for each request is more than the ConfigMap's max-buffer-size allows; %s applies.", asked, most)
		asked = most
	}
	return tier(tiers, asked)
}

func readResponseBuffers(in *Reader) {
	profile := in.profile
	asked := buffersNumber.Get(in.Reader)
	for profile.Buffers = defaultBuffers; profile.Buffers < asked; {
		profile.Buffers *= 4
	}
	most := max(defaultBuffers, int(buffersPerCap*int64(in.Config.MaxBufferSize)/profile.Buffer))
	if buffersNumber.Has(in.Reader) && profile.Buffers > most {
		if profile.Buffers = most; asked > most {
			in.Warn(buffersNumber.Name, diagnostic.Differs, "%d buffers for each request are more than the ConfigMap's max-buffer-size allows; %d apply.", asked, most)
		}
	}
	// NGINX wants at least one buffer busy and one free; two is its default.
	if busy := min((int64(busyBuffersSize.Get(in.Reader))+profile.Buffer-1)/profile.Buffer, int64(profile.Buffers)-1); busy > 2 {
		profile.BusyBuffers = busy * profile.Buffer
	}
	if size := maxTempFileSize.Get(in.Reader); size > 0 {
		profile.MaxTempFile = max(tier([]value.Size{value.MiB}, size), profile.Buffer)
	}
}
