package webhooks

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/coordinator/internal/metrics"
	"github.com/stepmesh/stepmesh/internal/hooks"
	"github.com/stepmesh/stepmesh/internal/hooks/project"
	"github.com/stepmesh/stepmesh/internal/storage/records"
	"github.com/stepmesh/stepmesh/internal/storage/records/recordpb"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

const (
	// tryTimeout bounds one try, and settleWithin the storing of what came of it.
	tryTimeout   = 15 * time.Second
	settleWithin = 5 * time.Second

	keepDelivered = 24 * time.Hour
	keepFailed    = 7 * 24 * time.Hour

	longestRetryAfter = time.Hour
	// readAtMost is how much of a response is read, so that its connection can be used again.
	readAtMost = 64 << 10
)

// backoff lists the waits between tries. They come to a little over a day.
var backoff = []time.Duration{
	time.Second, 5 * time.Second, 30 * time.Second, 2 * time.Minute, 10 * time.Minute, 30 * time.Minute,
	2 * time.Hour, 5 * time.Hour, 8 * time.Hour, 10 * time.Hour,
}

var errNoRoom = errors.New("too many webhooks are being called")

// Fire is for the sweeper. It begins a try and does not wait for it, or forgets a delivery that has ended.
func (s *Sender) Fire(ctx context.Context, namespace, id string, at int64) (known bool, _ error) {
	old, err := s.read(ctx, namespace, id)
	if old.record.GetTimerAt() != at {
		return false, err
	}
	if old.record.GetInfo().GetStatus() != pending {
		_, err := s.replace(ctx, old, nil)
		return true, err
	}
	origin := originOf(old.record.GetUrl())
	size := old.record.GetBytes()
	hasRoom := s.room.take(origin, size)
	if !hasRoom {
		return true, errNoRoom
	}
	now := s.DB.Now()
	next := proto.CloneOf(old.record)
	next.TimerAt = records.Later(now, tryTimeout+settleWithin)
	next.Info.Tries++
	next.Info.LastTryAt = timestamppb.New(now)
	next.Info.NextTryAt = records.Timestamp(next.GetTimerAt())
	claimed, err := s.replace(ctx, old, next)
	if err != nil {
		s.room.give(origin, size)
		return true, err
	}
	s.running.Go(func() {
		defer s.room.give(origin, size)
		s.settle(claimed, s.try(claimed))
	})
	return true, nil
}

// outcome is what came of a try.
type outcome struct {
	// err is nil if the receiver has accepted the delivery. final says that no further try can help.
	err   error
	final bool
	// storeWasAway says that the receiver was not called.
	storeWasAway bool
	// retryAfter is how long the receiver has asked to be left alone.
	retryAfter time.Duration
}

func (s *Sender) try(d stored) outcome {
	ctx, cancel := context.WithTimeout(s.ctx, tryTimeout)
	defer cancel()
	settings, err := s.Hooks.Projects.Of(ctx, d.address.Namespace)
	if err != nil {
		return outcome{err: err, storeWasAway: fault.Is(err, fault.Unavailable)}
	}
	webhook := d.record.GetUrl()
	if err := s.Guard.Check(webhook, settings.GetWebhooks()); err != nil {
		return outcome{err: err, final: true}
	}
	request, payload, err := s.request(ctx, d, settings.GetWebhooks())
	if err != nil {
		return outcome{err: err, storeWasAway: fault.Is(err, fault.Unavailable)}
	}
	if isPath(webhook) {
		return s.callRoute(ctx, d.address.Namespace, settings, request, payload)
	}
	response, err := s.client.Do(request)
	if failure, hasURL := errors.AsType[*url.Error](err); hasURL {
		err = failure.Err // the URL may hold a secret
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("there was no response within %s", tryTimeout)
	}
	if err != nil {
		return outcome{err: err, final: errors.Is(err, errPrivate)}
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, readAtMost) // the status has decided
	result := outcomeOf(response.StatusCode)
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32)
	result.retryAfter = min(time.Duration(seconds)*time.Second, longestRetryAfter)
	return result
}

func outcomeOf(status int) outcome {
	switch status / 100 {
	case 2:
		return outcome{}
	case 3:
		return outcome{err: fmt.Errorf("the response was %d, and redirects are not followed", status)}
	}
	return outcome{err: fmt.Errorf("the response was %d", status), final: status == http.StatusGone}
}

// request makes and signs one.
func (s *Sender) request(
	ctx context.Context, d stored, settings *pb.WebhookSettings,
) (_ *http.Request, payload []byte, _ error) {
	body, err := records.First[recordpb.DeliveryBody](
		s.DB.Get(ctx, d.address.Shard(), records.DeliveryTable, records.DeliveryBodyKey(d.id)))
	if body == nil {
		return nil, nil, cmp.Or(err, errors.New("the delivery's body is missing"))
	}
	secrets, err := s.secrets(ctx, d.address.Namespace)
	if err != nil {
		return nil, nil, err
	}
	// A receiver compares this with its own clock.
	now := time.Now()
	payload, err = payloadOf(body, now, settings.GetAllowedFields())
	if err != nil {
		return nil, nil, err
	}
	signature, err := s.sign(secrets, d.id, now, payload)
	if err != nil {
		return nil, nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.record.GetUrl(), bytes.NewReader(payload))
	if err != nil {
		return nil, nil, errors.New("the webhook is no URL")
	}
	request.Header.Set("User-Agent", "Stepmesh")
	for name, value := range settings.GetHeaders() {
		request.Header.Set(name, value)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Webhook-Id", d.id)
	request.Header.Set("Webhook-Timestamp", strconv.FormatInt(now.Unix(), 10))
	request.Header.Set("Webhook-Signature", signature)
	return request, payload, nil
}

// callRoute passes a request to the project's own routes, as a caller with no token would make it.
func (s *Sender) callRoute(
	ctx context.Context, namespace string, settings *project.Settings, request *http.Request, payload []byte,
) outcome {
	request.Host = "localhost"
	wire := hooks.RequestOf(request, request.Header)
	wire.Body = payload
	var status uint32
	err := s.Hooks.Serve(ctx, namespace, settings, wire, func(part *pb.HttpPart) error {
		status = cmp.Or(status, part.GetStatus())
		return nil
	})
	if err != nil {
		return outcome{err: err}
	}
	return outcomeOf(int(status))
}

// settle stores what came of a try. If that fails, the delivery's timer brings another.
func (s *Sender) settle(d stored, result outcome) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), settleWithin)
	defer cancel()
	next := proto.CloneOf(d.record)
	info := next.GetInfo()
	now := s.DB.Now()
	info.LastFailure = ""
	info.NextTryAt = nil
	if result.err != nil {
		info.LastFailure = fault.Text(fmt.Sprintf("%.500s", result.err))
	}
	named := "retried"
	switch tries := int(info.GetTries()); {
	case result.err == nil:
		named = "delivered"
		info.Status = delivered
		next.TimerAt = records.Later(now, keepDelivered)
	case s.ctx.Err() != nil || result.storeWasAway:
		// That says nothing about the receiver, so the try does not count.
		info.Tries--
		next.TimerAt = records.Later(now, backoff[0])
	case result.final || tries > len(backoff):
		named = "failed"
		info.Status = failed
		next.TimerAt = records.Later(now, keepFailed)
		s.Log.Warn("a webhook has been given up", "namespace", d.address.Namespace, "delivery", d.id,
			"thread", info.GetThreadId(), "error", info.GetLastFailure())
	default:
		next.TimerAt = records.Later(now, max(backoff[tries-1], result.retryAfter))
	}
	if info.GetStatus() == pending {
		info.NextTryAt = records.Timestamp(next.GetTimerAt())
	}
	metrics.In(d.address.Namespace).WebhookTries[named].Inc()
	_, _ = s.replace(ctx, d, next)
}
