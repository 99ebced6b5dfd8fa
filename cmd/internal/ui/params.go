package ui

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/chronoform/chronoform/executor/audit"
	"github.com/chronoform/chronoform/hclspec/datatype"
)

// params holds a request's parameters, which are all text that a warehouse can take.
type params struct{ url.Values }

func parseParams(query string) (params, error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return params{}, badRequest(errors.New("the address is damaged, perhaps by copying; ask for it again"))
	}
	for name, all := range values {
		if text := strings.Join(all, ""); !utf8.ValidString(text) || strings.Contains(text, "\x00") {
			return params{}, badRequest(fmt.Errorf("the parameter %q is not text", name))
		}
	}
	return params{values}, nil
}

// time returns nil for a parameter that is missing or empty. It also reads one that was copied from a page.
func (p params) time(name string) (*time.Time, error) {
	if p.Get(name) == "" {
		return nil, nil
	}
	at, err := datatype.ParseTime(strings.TrimSuffix(strings.TrimSpace(p.Get(name)), " UTC"))
	return &at, badRequest(err)
}

// mostPages bounds how far a list is paged, since each page costs as much as all before it.
const mostPages = 2000

// Pager is one page of a list, with the way to its neighbours.
type Pager struct {
	// First and Last number its entries from 1.
	First, Last, Total int64
	// Previous and Next are empty where there is none.
	Previous, Next string
}

// page returns the one that is asked for, of so many entries each.
func (p params) page(size int) (audit.Page, error) {
	number := 1
	if text := p.Get("page"); text != "" {
		number, _ = strconv.Atoi(text) // Other text gives 0.
	}
	if number < 1 || number > mostPages {
		return audit.Page{}, badRequest(fmt.Errorf("the page must be a number from 1 to %d, and not %q. "+
			"To get further, filter or sort the rows", mostPages, p.Get("page")))
	}
	return audit.Page{Offset: (number - 1) * size, Limit: size}, nil
}

func newPager(here link, page audit.Page, total int64) Pager {
	number, end := page.Offset/page.Limit+1, int64(page.Offset+page.Limit)
	pager := Pager{First: int64(page.Offset) + 1, Last: min(end, total), Total: total}
	if number > 1 {
		lastWithEntries := int((max(total, 1)-1)/int64(page.Limit)) + 1
		pager.Previous = here.with("page", strconv.Itoa(min(number-1, lastWithEntries))).String()
	}
	if end < total && number < mostPages {
		pager.Next = here.with("page", strconv.Itoa(number+1)).String()
	}
	return pager
}
