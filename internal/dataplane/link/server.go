package link

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"github.com/genkan-ingress/genkan/internal/dataplane"
)

const (
	// socketMode admits the watcher's user and group. Whoever connects gets the key of every certificate in use.
	socketMode   = 0o660
	helloTimeout = 2 * time.Second
	// writeTimeout is how long a proxy may take over one message. Updates gather meanwhile, so it also bounds their memory.
	writeTimeout = time.Minute
	// Each proxy that is admitted costs a compile of everything.
	admitEvery, admitBurst = 2 * time.Second, 5
	acceptsPerSecond       = 20
	queriesPerSecond       = 20
	bytesPerSecond         = 4 * maxLine
	// maxQueries may wait for their turn; more get no answer.
	maxQueries = 8
)

// Server is the watcher's end. It is a [dataplane.Plane], and serves one proxy at a time.
type Server struct {
	*dataplane.Reports
	answer  func(Query) ([]byte, error)
	current atomic.Pointer[session]
	// guard passes from each session to the next, so that connecting anew lifts no bound.
	guard        *guard
	writeTimeout time.Duration
}

// session is one proxy's connection.
type session struct {
	number  uint64
	conn    net.Conn
	updates *dataplane.Updates
	beats   chan struct{}
	queries chan Query
	answers chan *answer
}

// Listen serves a socket until ctx ends. The file stays, for the next watcher to replace.
func Listen(ctx context.Context, path string, answer func(Query) ([]byte, error)) (*Server, error) {
	s := &Server{Reports: dataplane.NewReports(dataplane.Report{}), answer: answer, guard: newGuard(), writeTimeout: writeTimeout}
	return s, s.listen(ctx, path)
}

func (s *Server) listen(ctx context.Context, path string) error {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == os.ModeSocket {
		if conn, err := new(net.Dialer).DialContext(ctx, "unix", path); err == nil {
			return errors.Join(fmt.Errorf("another watcher listens on %s", path), conn.Close())
		}
		_ = os.Remove(path) // if it stays, Listen says so
	}
	// The file takes the socket's mode less the umask, so it is never open to others, even for a moment.
	restrict := func(_, _ string, socket syscall.RawConn) (err error) {
		return errors.Join(socket.Control(func(fd uintptr) { err = syscall.Fchmod(int(fd), socketMode) }), err)
	}
	listener, err := (&net.ListenConfig{Control: restrict}).Listen(ctx, "unix", path)
	if err != nil {
		return err
	}
	listener.(*net.UnixListener).SetUnlinkOnClose(false)
	if err := os.Chmod(path, socketMode); err != nil {
		return errors.Join(err, listener.Close())
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go s.accept(ctx, listener)
	return nil
}

// Send implements dataplane.Plane. It drops an update that is meant for a proxy which has gone.
func (s *Server) Send(update *dataplane.Update) {
	if current := s.current.Load(); current != nil && current.number == update.Connection {
		current.updates.Put(update)
	}
}

// Beat tells the proxy that the watcher's loop still turns. A proxy that has not
// had its full update hears nothing, as it is as stale as with no watcher.
func (s *Server) Beat() {
	if current := s.current.Load(); current != nil && s.guard.sent.Load() > 0 {
		select {
		case current.beats <- struct{}{}:
		default:
		}
	}
}

// accept greets one caller at a time, so that many cost no more than one.
func (s *Server) accept(ctx context.Context, listener net.Listener) {
	accepts, admissions := rate.NewLimiter(acceptsPerSecond, acceptsPerSecond), rate.NewLimiter(rate.Every(admitEvery), admitBurst)
	complain := rate.Sometimes{First: 3, Interval: time.Minute}
	for number := uint64(1); accepts.Wait(ctx) == nil; number++ {
		conn, err := listener.Accept()
		if err != nil {
			continue
		}
		in := bufio.NewReader(conn)
		greeting, err := s.greet(ctx, conn, in, admissions)
		if err != nil {
			complain.Do(func() { slog.Warn("refused a connection to --watcher-socket", "err", err) })
			_ = conn.Close()
			continue
		}
		current := &session{
			number: number, conn: conn, updates: dataplane.NewUpdates(),
			beats: make(chan struct{}, 1), queries: make(chan Query, maxQueries), answers: make(chan *answer),
		}
		first := s.guard.begin(number, greeting)
		s.current.Store(current)
		s.Put(first)
		go s.serve(ctx, current, in)
	}
}

func (s *Server) greet(ctx context.Context, conn net.Conn, in *bufio.Reader, admissions *rate.Limiter) (greeting hello, err error) {
	_ = conn.SetDeadline(time.Now().Add(helloTimeout)) // it fails only once the connection is closed
	_, err = readLine(in, &greeting)
	switch {
	case greeting.Version != "" && greeting.Version != Version():
		err = fmt.Errorf("the proxy is version %.80q and the watcher %q; run the same image in both containers", greeting.Version, Version())
	case err != nil || greeting.Version == "":
		err = cmp.Or(err, errors.New("the first line names no version"))
	case s.current.Load() != nil:
		err = errors.New("a proxy is connected already, and a watcher serves only one")
	default:
		err = admissions.Wait(ctx)
	}
	reply := welcome{Version: Version()}
	if err != nil {
		reply.Refusal = err.Error()
	}
	_ = conn.SetDeadline(time.Now().Add(helloTimeout))
	err = cmp.Or(err, writeLine(conn, reply))
	_ = conn.SetDeadline(time.Time{})
	return greeting, err
}

func (s *Server) serve(ctx context.Context, current *session, in *bufio.Reader) {
	slog.Info("the proxy has connected")
	sessionCtx, end := context.WithCancelCause(ctx)
	context.AfterFunc(sessionCtx, func() { _ = current.conn.Close() })
	var helpers sync.WaitGroup
	helpers.Go(func() { end(s.write(sessionCtx, current)) })
	helpers.Go(func() { s.answerQueries(sessionCtx, current) })
	end(s.read(sessionCtx, current, in))
	helpers.Wait()
	if cause := context.Cause(sessionCtx); errors.Is(cause, io.EOF) || ctx.Err() != nil {
		slog.Info("the proxy has disconnected")
	} else {
		slog.Warn("the connection to the proxy has ended", "err", cause)
	}
	s.Put(dataplane.Report{Stopping: s.Latest().Stopping})
	s.current.Store(nil)
}

func (s *Server) write(ctx context.Context, current *session) error {
	out := newEncoder(current.conn)
	for {
		message := &toProxy{}
		select {
		case <-current.updates.Changed():
			message.Update = current.updates.Take()
		case message.Answer = <-current.answers:
		case <-current.beats:
		case <-ctx.Done():
			return nil
		}
		if message.Update != nil {
			s.guard.sent.Store(message.Update.Generation)
		}
		_ = current.conn.SetWriteDeadline(time.Now().Add(s.writeTimeout))
		if err := out.write(message); err != nil {
			return err
		}
	}
}

func (s *Server) read(ctx context.Context, current *session, in *bufio.Reader) error {
	for {
		var message toWatcher
		length, err := readLine(in, &message)
		if err != nil {
			return err
		}
		if message.Report != nil {
			report, err := s.guard.check(*message.Report)
			if err != nil {
				return err
			}
			s.Put(report)
		}
		if query := message.Query; query != nil && len(query.Search) <= maxSearch && len(query.Question) <= maxQuestion {
			select {
			case current.queries <- *query:
			default:
			}
		}
		if err := s.guard.pace(ctx, length); err != nil {
			return err
		}
	}
}

func (s *Server) answerQueries(ctx context.Context, current *session) {
	for {
		var query Query
		select {
		case query = <-current.queries:
		case <-ctx.Done():
			return
		}
		began, reply := time.Now(), &answer{ID: query.ID}
		var err error
		if reply.Body, err = s.answer(query); err != nil {
			reply.Error = err.Error()
		}
		// Answers take the compiler's lock, so they get at most half of the time.
		rest := time.After(max(time.Since(began), time.Second/queriesPerSecond))
		select {
		case current.answers <- reply:
		case <-ctx.Done():
		}
		<-rest
	}
}
