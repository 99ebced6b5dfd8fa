package snowflake

import (
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/snowflakedb/gosnowflake"
	"github.com/youmark/pkcs8"

	"github.com/chronoform/chronoform/hclspec"
)

// sessionParameters fix all that the dialect relies on, whatever the account's and the user's defaults are.
var sessionParameters = map[string]string{
	"TIMEZONE":                         "UTC",
	"TIMESTAMP_TYPE_MAPPING":           "TIMESTAMP_NTZ",
	"WEEK_START":                       "1",
	"DEFAULT_NULL_ORDERING":            "LAST",
	"DATE_INPUT_FORMAT":                "AUTO",
	"TIME_INPUT_FORMAT":                "AUTO",
	"TIMESTAMP_INPUT_FORMAT":           "AUTO",
	"QUOTED_IDENTIFIERS_IGNORE_CASE":   "false",
	"TRANSACTION_ABORT_ON_ERROR":       "true",
	"ROWS_PER_RESULTSET":               "0",
	"LOCK_TIMEOUT":                     "3600",
	"ABORT_DETACHED_QUERY":             "true",
	"CLIENT_TELEMETRY_ENABLED":         "false",
	"MULTI_STATEMENT_COUNT":            "1",
	"BINARY_INPUT_FORMAT":              "HEX",
	"ERROR_ON_NONDETERMINISTIC_UPDATE": "true",
	// In JSON, doubles are cut, and the driver misreads fractions before 1970.
	"GO_QUERY_RESULT_FORMAT": "arrow",
}

// quiet keeps the driver's log, which can quote statements, off the terminal.
var quiet = sync.OnceFunc(func() { gosnowflake.GetLogger().SetOutput(io.Discard) })

// driverConfig returns what a connection needs. The driver changes it, so each takes its own.
func driverConfig(login hclspec.SnowflakeLogin) (*gosnowflake.Config, error) {
	quiet()
	config, err := loginConfig(login)
	if err != nil {
		return nil, err
	}
	// Unless it is told not to, the driver probes cloud metadata addresses. Only a workload identity needs that.
	if config.Authenticator != gosnowflake.AuthTypeWorkloadIdentityFederation {
		if err := os.Setenv("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true"); err != nil {
			return nil, err
		}
	}
	config.DisableTelemetry = true //nolint:staticcheck // The parameter that replaces it counts only from the login on.
	config.Application = "chronoform"
	config.Params = pinParameters(config.Params)
	return config, nil
}

// loginConfig returns the settings that the user has given, as a DSN or one by one.
func loginConfig(login hclspec.SnowflakeLogin) (*gosnowflake.Config, error) {
	if dsn := login.DSN.Reveal(); dsn != "" {
		config, err := gosnowflake.ParseDSN(dsn)
		if err != nil || config.Database == "" { // The parser's errors quote the text.
			return nil, errors.New("dsn is not a Snowflake connection string; " +
				"write user@account/database?warehouse=name&role=name" +
				"&authenticator=programmatic_access_token&token=TOKEN, with each value percent-encoded")
		}
		return config, nil
	}
	config := &gosnowflake.Config{
		Account:   login.Account,
		User:      login.User,
		Database:  login.Database,
		Warehouse: login.Warehouse,
		Role:      login.Role,
		Password:  login.Password.Reveal(),
		Token:     login.Token.Reveal(),
	}
	return config, authenticate(config, login)
}

// pinParameters returns sessionParameters, with those of the user's that do not contradict them.
func pinParameters(given map[string]*string) map[string]*string {
	parameters := map[string]*string{"client_session_keep_alive": new("true")}
	for name, value := range given {
		if _, pinned := sessionParameters[strings.ToUpper(name)]; !pinned && !strings.EqualFold(name, "AUTOCOMMIT") {
			parameters[name] = value
		}
	}
	for name, value := range sessionParameters {
		parameters[name] = &value
	}
	return parameters
}

func authenticate(config *gosnowflake.Config, login hclspec.SnowflakeLogin) (err error) {
	switch {
	case login.PrivateKey.Reveal() != "":
		config.Authenticator = gosnowflake.AuthTypeJwt
		config.PrivateKey, err = readKey(login.PrivateKey.Reveal(), login.Passphrase.Reveal())
	case config.Token != "":
		config.Authenticator = gosnowflake.AuthTypePat
	}
	return err
}

func readKey(text, passphrase string) (key *rsa.PrivateKey, err error) {
	block, _ := pem.Decode([]byte(text))
	switch {
	case block == nil:
		return nil, errors.New("private_key is not in PEM form; " +
			`give the key itself, as in private_key = file("rsa_key.p8")`)
	case block.Type == "RSA PRIVATE KEY":
		key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
	case block.Type == "ENCRYPTED PRIVATE KEY":
		key, err = pkcs8.ParsePKCS8PrivateKeyRSA(block.Bytes, []byte(passphrase))
	default:
		key, err = pkcs8.ParsePKCS8PrivateKeyRSA(block.Bytes)
	}
	if err != nil {
		return nil, errors.New("private_key cannot be read; it must be an RSA key in PKCS #8 or #1, " +
			"with the right private_key_passphrase if it is encrypted")
	}
	return key, nil
}
