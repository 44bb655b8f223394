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
	// Bytes is the size of the threads that are done.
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
	// Progress, if set, is called after each thread.
	Progress func(Transfer)
}

// Export writes an archive of whole threads, with the graph versions that they use. Each thread is
// as it was at one moment. After an error, what was written is no valid archive.
func (c *Client) Export(ctx context.Context, w io.Writer, threads []string, options ExportOptions) (Transfer, error) {
	threads = slices.Compact(slices.Sorted(slices.Values(threads)))
	transfer := Transfer{Total: len(threads)}
	file := archive.NewWriter(w)
	for _, thread := range threads {
		size, err := c.exportThread(ctx, file, thread)
		skip := options.SkipBusy && Code(err) == fault.ThreadBusy || options.SkipMissing && Code(err) == fault.NotFound
		if err != nil && (!skip || size > 0) {
			return transfer, err
		}
		transfer.count(size, err, options.Progress)
	}
	return transfer, file.Close()
}

// exportThread returns the size of what it added to the file, even with an error.
func (c *Client) exportThread(ctx context.Context, file *archive.Writer, thread string) (size uint64, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Parts cannot be taken back, so only a call that has added none is repeated.
	var final error
	err = c.persist(ctx, func(option grpc.CallOption) error {
		stream, err := c.api.ExportThread(ctx, &pb.ExportThreadRequest{
			Namespace: c.config.Namespace,
			ThreadId:  thread,
		}, option)
		for err == nil {
			var response *pb.ExportThreadResponse
			response, err = stream.Recv()
			if err != nil {
				break
			}
			size += uint64(proto.Size(response.GetPart()))
			final = file.Add(response.GetPart())
			if final != nil {
				return nil
			}
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case size > 0 && ctx.Err() == nil:
			final = fmt.Errorf("the export of thread %q broke off: %w", thread, toError(fault.Of(err)))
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
	// Progress, if set, is called after each thread.
	Progress func(Transfer)
}

// Import creates the threads of an archive of the given size. It first checks the whole archive,
// and that no id is taken, and sends nothing if either fails. Each thread then appears whole or
// not at all; if the mesh fails on the way, repeat the call with SkipExisting.
func (c *Client) Import(ctx context.Context, file io.ReaderAt, size int64, options ImportOptions) (Transfer, error) {
	threads, err := archive.Open(file, size)
	if err != nil {
		return Transfer{}, &Error{Code: fault.InvalidArgument, Message: err.Error()}
	}
	transfer := Transfer{Total: len(threads)}
	var missing []archive.Thread
	for _, thread := range threads {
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
	for _, thread := range missing {
		size, err := c.importThread(ctx, thread)
		if err != nil && (!options.SkipExisting || Code(err) != fault.AlreadyExists) {
			return transfer, fmt.Errorf("importing thread %q: %w", thread.ID, err)
		}
		transfer.count(size, err, options.Progress)
	}
	return transfer, nil
}

func (c *Client) importThread(ctx context.Context, thread archive.Thread) (size uint64, err error) {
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
			request := &pb.ImportThreadRequest{Namespace: c.config.Namespace, Part: part}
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
