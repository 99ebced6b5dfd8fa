package ui

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/chronoform/chronoform/executor"
	"github.com/chronoform/chronoform/executor/warehouse"
)

// requestError is an error that the request is to blame for.
type requestError struct {
	error
	status int
}

func (e requestError) Unwrap() error { return e.error }

// badRequest passes nil on.
func badRequest(err error) error {
	if err == nil {
		return nil
	}
	return requestError{err, http.StatusBadRequest}
}

func notFound(err error) error { return requestError{err, http.StatusNotFound} }

// problemPage tells why there is no page, and what to do.
type problemPage struct {
	Frame
	status        int
	Cause, Remedy string
	// Retries means that the page loads itself again.
	Retries bool
}

// errCrowded means that earlier requests have taken all of this one's time.
var errCrowded = errors.New("other requests are being answered")

// problem explains the error of a request with this context.
func (s *Server) problem(ctx context.Context, err error) *problemPage {
	p := &problemPage{Frame: Frame{Kind: "problem"}, status: http.StatusServiceUnavailable}
	cause := s.config.Redact(err.Error())
	request, isRequests := errors.AsType[requestError](err)
	switch {
	case errors.Is(err, warehouse.ErrLocked):
		p.Title = "The warehouse is being updated"
		p.Remedy = "This page tries again every few seconds, and opens once the update has ended."
		p.Retries = true
	case errors.Is(err, errCrowded):
		p.Title = "The warehouse is busy"
		p.Remedy = "Other pages are being read. This one tries again every few seconds."
		p.Retries = true
	case ctx.Err() != nil:
		p.status = http.StatusGatewayTimeout
		p.Title = "This took too long"
		p.Cause = fmt.Sprintf("The warehouse did not answer within %s.", s.options.TimeLimit)
		p.Remedy = "Ask for fewer rows or for a shorter time. The commands have no such limit."
	case errors.Is(err, executor.ErrNothingApplied):
		p.status = http.StatusOK
		p.Title = "There are no tables yet"
		p.Cause = cause
		p.Remedy = "Then load this page again."
	case isRequests:
		p.status = request.status
		p.Title = "This page cannot be shown"
		p.Cause = cause
		p.Remedy = "Go back and change what you asked for, or start from the overview."
	default:
		p.status = http.StatusInternalServerError
		p.Title = "The warehouse cannot be read"
		p.Cause = cause
		p.Remedy = "Load this page again. If that does not help, send this message to those who run Chronoform."
	}
	return p
}
