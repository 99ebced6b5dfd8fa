package snowflake

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/snowflakedb/gosnowflake"

	"github.com/chronoform/chronoform/executor/warehouse"
	"github.com/chronoform/chronoform/executor/warehouse/internal/remote"
)

// The error numbers that are acted on.
const (
	internalError    = 603
	noWarehouse      = 606
	lockNotGranted   = 625
	notAuthorized    = 2003
	cannotUse        = 2043
	lacksPrivilege   = 3001
	cannotResume     = 90064
	withinBatch      = 100132
	wrongPassword    = 390100
	wrongKey         = 390144
	roleNotGranted   = 390186
	roleNotAvailable = 390189
)

// sessionEnded holds the numbers after which a connection is of no more use, though the driver keeps it.
var sessionEnded = []int{390111, 390112, 390114}

func numberOf(err error) int {
	if failure, fromServer := errors.AsType[*gosnowflake.SnowflakeError](err); fromServer {
		return failure.Number
	}
	return 0
}

func hasEndedSession(err error) bool { return slices.Contains(sessionEnded, numberOf(err)) }

func code(err error) string {
	if numberOf(err) == 0 {
		return ""
	}
	return strconv.Itoa(numberOf(err))
}

var (
	// batchTrace finds a statement's own message in the JavaScript trace that a request of several fails with.
	batchTrace = regexp.MustCompile(`(?s)\(at line \d+, position \d+\)\.\s*(.*?)(?: in SYSTEM\$MULTISTMT at.*)?$`)
	// innerNumbers tells that message's number, which the trace lacks.
	innerNumbers = []struct {
		words  string
		number int
	}{
		{"SQL execution internal error", internalError},
		{"has locked table", lockNotGranted},
		{"deadlock", lockNotGranted},
		{"No active warehouse", noWarehouse},
		{"cannot be resumed", cannotResume},
		{"Insufficient privileges", lacksPrivilege},
		{"does not exist or not authorized", notAuthorized},
		{"Object does not exist, or operation cannot", cannotUse},
	}
)

// unwrapped returns the error of the statement that has failed within a request.
func unwrapped(failure *gosnowflake.SnowflakeError) *gosnowflake.SnowflakeError {
	trace := batchTrace.FindStringSubmatch(failure.Message)
	if failure.Number != withinBatch || trace == nil {
		return failure
	}
	inner := *failure
	inner.Message = trace[1]
	for _, known := range innerNumbers {
		if strings.Contains(inner.Message, known.words) {
			inner.Number = known.number
			break
		}
	}
	return &inner
}

// explain marks what may pass, and adds the remedy to what will not. The driver has already repeated the requests
// that got no proper answer.
func (w *Warehouse) explain(err error) error {
	if _, ofNetwork := errors.AsType[net.Error](err); ofNetwork {
		return warehouse.Transient(err)
	}
	failure, fromServer := errors.AsType[*gosnowflake.SnowflakeError](err)
	if !fromServer {
		return err
	}
	failure = unwrapped(failure)
	switch {
	case failure.Number == internalError, failure.Number == lockNotGranted, hasEndedSession(failure):
		return warehouse.Transient(failure)
	case strings.Contains(failure.Message, lostMark):
		return remote.ErrLost
	case w.remedy(failure.Number) != "":
		return fmt.Errorf("%w\n\n%s", failure, w.remedy(failure.Number))
	}
	return failure
}

// remedy returns what to do about an error, or "" if nothing is known to help.
func (w *Warehouse) remedy(number int) string {
	withSQL := func(cause string, statements ...string) string {
		return cause + " Have an administrator run:\n\n  " + strings.Join(statements, ";\n  ") + ";\n"
	}
	c := w.config
	role := cmp.Or(c.Role, "<the user's default role>")
	compute := cmp.Or(c.Warehouse, "<warehouse>")
	switch number {
	case noWarehouse, cannotResume:
		return withSQL("The virtual warehouse is suspended, over its resource monitor's quota, "+
			"not named in warehouse, or not granted.",
			"GRANT USAGE ON WAREHOUSE "+compute+" TO ROLE "+role,
			"ALTER WAREHOUSE "+compute+" SET AUTO_RESUME = TRUE",
			"ALTER WAREHOUSE "+compute+" RESUME IF SUSPENDED")
	case lacksPrivilege, cannotUse, notAuthorized:
		inDatabase := "DATABASE " + c.Database + " TO ROLE " + role
		return withSQL("The role may lack a right. examples/snowflake/grants.sql has the least that each role needs.",
			"GRANT USAGE, CREATE SCHEMA ON "+inDatabase,
			"GRANT USAGE, CREATE TABLE, CREATE VIEW, CREATE STAGE ON ALL SCHEMAS IN "+inDatabase)
	case roleNotGranted, roleNotAvailable:
		return withSQL("The user does not have this role.", "GRANT ROLE "+role+" TO USER "+c.User)
	case wrongKey:
		if c.PrivateKey == nil {
			return ""
		}
		public, _ := x509.MarshalPKIXPublicKey(&c.PrivateKey.PublicKey) // An RSA key has no error.
		return withSQL("Check account and user. If they are right, the user lacks the public half of private_key.",
			"ALTER USER "+c.User+" SET RSA_PUBLIC_KEY_2 = '"+base64.StdEncoding.EncodeToString(public)+"'")
	case wrongPassword:
		return "A service user cannot log in with a password. Give it a private_key or a token."
	}
	return ""
}
