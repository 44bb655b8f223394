package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/stepmesh/stepmesh/internal/storage/archive"
	"github.com/stepmesh/stepmesh/internal/transport/fault"
	pb "github.com/stepmesh/stepmesh/proto/stepmesh/v1"
)

// Transfer is how far an export or an import has come.
type Transfer struct {
	// Total, Done and Skipped count threads.
	Total, Done, Skipped int
	// Shared counts the records besides threads that are done, and SharedSkipped those
	// that an import has left out because the namespace has its own.
	Shared, SharedSkipped int
	// Bytes is the size of what is done.
	Bytes uint64
	// SkippedBecause is set in the progress report for a thread that was skipped.
	SkippedBecause error
}

// count records the outcome of one thread.
func (t *Transfer) count(size uint64, skippedBecause error, progress func(Transfer)) {
	if skippedBecause != nil {
		t.Skipped++
	} else {
		t.Done++
		t.Bytes += size
	}
	if progress != nil {
		report := *t
		report.SkippedBecause = skippedBecause
		progress(report)
	}
}

// ExportOptions change what Export does.
type ExportOptions struct {
	// SkipBusy and SkipMissing leave out a thread that has an active run, or that does not exist.
	SkipBusy, SkipMissing bool
	// Shared adds what the namespace has besides threads: graphs, tools, assistants, schedules, limits and the
	// long-term store.
	Shared bool
	// Secrets keeps the config, context, user and webhook of threads' and schedules' runs. It needs an admin.
	Secrets bool
	// Progress, if set, is called after each thread.
	Progress func(Transfer)
}

// Export writes an archive of whole threads, with the graph versions that they use. Each thread is
// as it was at one moment. After an error, what was written is no valid archive.
func (c *Client) Export(ctx context.Context, w io.Writer, threads []string, options ExportOptions) (Transfer, error) {
	threads = slices.Compact(slices.Sorted(slices.Values(threads)))
	transfer := Transfer{Total: len(threads)}
	newWriter := archive.NewWriter
	if options.Shared {
		newWriter = archive.NewSharedWriter
	}
	file := newWriter(w)
	if options.Shared {
		if err := c.exportShared(ctx, file, &transfer, options.Secrets); err != nil {
			return transfer, err
		}
	}
	for _, thread := range threads {
		size, err := c.exportThread(ctx, file, thread, options.Secrets)
		skip := options.SkipBusy && Code(err) == fault.ThreadBusy || options.SkipMissing && Code(err) == fault.NotFound
		if err != nil && (!skip || size > 0) {
			return transfer, err
		}
		transfer.count(size, err, options.Progress)
	}
	return transfer, file.Close()
}

// exportThread returns the size of what it added to the file, even with an error.
func (c *Client) exportThread(
	ctx context.Context, file *archive.Writer, thread string, secrets bool,
) (size uint64, err error) {
	what := fmt.Sprintf("thread %q", thread)
	if secrets {
		request := &pb.BackUpThreadRequest{Namespace: c.config.Namespace, ThreadId: thread}
		add := func(response *pb.BackUpThreadResponse) error { return file.Add(response.GetPart()) }
		return download(ctx, c, what, c.api.BackUpThread, request, add)
	}
	request := &pb.ExportThreadRequest{Namespace: c.config.Namespace, ThreadId: thread}
	add := func(response *pb.ExportThreadResponse) error { return file.Add(response.GetPart()) }
	return download(ctx, c, what, c.api.ExportThread, request, add)
}

func (c *Client) exportShared(ctx context.Context, file *archive.Writer, transfer *Transfer, secrets bool) (err error) {
	const what = "what the namespace has besides threads"
	addPart := func(part *pb.SharedPart) error {
		transfer.Shared += len(part.GetRecords())
		return file.AddShared(part)
	}
	var size uint64
	if secrets {
		add := func(response *pb.BackUpSharedResponse) error { return addPart(response.GetPart()) }
		size, err = download(
			ctx,
			c,
			what,
			c.api.BackUpShared,
			&pb.BackUpSharedRequest{Namespace: c.config.Namespace},
			add,
		)
	} else {
		add := func(response *pb.ExportSharedResponse) error { return addPart(response.GetPart()) }
		size, err = download(
			ctx,
			c,
			what,
			c.api.ExportShared,
			&pb.ExportSharedRequest{Namespace: c.config.Namespace},
			add,
		)
	}
	transfer.Bytes += size
	return err
}

// download passes each response of an export to add, and returns their size, even with an error.
func download[Request, Response any](
	ctx context.Context,
	c *Client,
	what string,
	method func(context.Context, Request, ...grpc.CallOption) (grpc.ServerStreamingClient[Response], error),
	request Request,
	add func(*Response) error,
) (size uint64, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Parts cannot be taken back, so only a call that has added none is repeated.
	var final error
	err = c.persist(ctx, func(option grpc.CallOption) error {
		stream, err := method(ctx, request, option)
		for err == nil {
			var response *Response
			response, err = stream.Recv()
			if err != nil {
				break
			}
			size += uint64(proto.Size(any(response).(proto.Message)))
			final = add(response)
			if final != nil {
				return nil
			}
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case size > 0 && ctx.Err() == nil:
			final = fmt.Errorf("the export of %s broke off: %w", what, toError(fault.Of(err)))
			return nil
		}
		return err
	})
	return size, errors.Join(err, final)
}

// ImportOptions change what Import does.
type ImportOptions struct {
	// SkipExisting leaves a thread whose id is taken as it is.
	SkipExisting bool
	// Restore says that the threads take the place of those that were exported, which will not run again.
	// Their pending tasks then keep their idempotency keys, instead of getting new ones.
	Restore bool
	// Progress, if set, is called after each thread.
	Progress func(Transfer)
}

// Import creates the threads of an archive of the given size. It first checks the whole archive,
// and that no id is taken, and sends nothing if either fails. Each thread then appears whole or
// not at all; if the mesh fails on the way, repeat the call with SkipExisting. Graphs, tools,
// assistants and items are added unless the namespace has its own under the same names.
func (c *Client) Import(ctx context.Context, file io.ReaderAt, size int64, options ImportOptions) (Transfer, error) {
	contents, err := archive.Open(file, size)
	if err != nil {
		return Transfer{}, &Error{Code: fault.InvalidArgument, Message: err.Error()}
	}
	transfer := Transfer{Total: len(contents.Threads)}
	var missing []archive.Thread
	for _, thread := range contents.Threads {
		_, err := c.Thread(ctx, thread.ID)
		taken := &Error{Code: fault.AlreadyExists, Message: fmt.Sprintf("thread %q already exists", thread.ID)}
		switch {
		case Code(err) == fault.NotFound:
			missing = append(missing, thread)
		case err != nil:
			return transfer, err
		case options.SkipExisting:
			const nothingSent = 0
			transfer.count(nothingSent, taken, options.Progress)
		default:
			return transfer, taken
		}
	}
	if err := c.importShared(ctx, contents, &transfer); err != nil {
		return transfer, fmt.Errorf("importing graphs, tools, assistants and items: %w", err)
	}
	for _, thread := range missing {
		size, err := c.importThread(ctx, thread, options.Restore)
		if err != nil && (!options.SkipExisting || Code(err) != fault.AlreadyExists) {
			return transfer, fmt.Errorf("importing thread %q: %w", thread.ID, err)
		}
		transfer.count(size, err, options.Progress)
	}
	return transfer, nil
}

func (c *Client) importShared(ctx context.Context, contents archive.Contents, transfer *Transfer) error {
	for part, err := range contents.Shared() {
		if err != nil {
			return err
		}
		request := &pb.ImportSharedRequest{Namespace: c.config.Namespace, Part: part}
		response, err := call(ctx, c, c.api.ImportShared, request)
		if err != nil {
			return err
		}
		skipped := int(response.GetSkipped())
		transfer.Shared += len(part.GetRecords()) - skipped
		transfer.SharedSkipped += skipped
		transfer.Bytes += uint64(proto.Size(part))
	}
	return nil
}

func (c *Client) importThread(ctx context.Context, thread archive.Thread, restore bool) (size uint64, err error) {
	var unreadable error
	err = c.persist(ctx, func(option grpc.CallOption) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := c.api.ImportThread(ctx, option)
		if err != nil {
			return err
		}
		size = 0
		for part, err := range thread.Parts() {
			unreadable = err
			if err != nil {
				// Reading on after the cancellation ends the call before persist looks at its peer.
				cancel()
				_ = stream.RecvMsg(&pb.ImportThreadResponse{})
				return nil
			}
			size += uint64(proto.Size(part))
			request := &pb.ImportThreadRequest{Namespace: c.config.Namespace, Part: part, Restore: restore}
			// CloseAndRecv tells why a send failed.
			if err := stream.Send(request); err != nil {
				break
			}
		}
		_, err = stream.CloseAndRecv()
		return err
	})
	return size, errors.Join(err, unreadable)
}
