package hclspec

import (
	"bytes"
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/chronoform/chronoform/hclspec/internal/verbatim"
)

// Secret is text that must appear in no output.
type Secret struct{ text *string }

// Reveal returns the text, for connecting.
func (s Secret) Reveal() string {
	if s.text == nil {
		return ""
	}
	return *s.text
}

// secret reads an attribute that may hold a sensitive value, and keeps all of it out of messages.
func (b body) secret(name string) Secret {
	secret := b.connectionString(name)
	b.config.conceal(secret.Reveal())
	return secret
}

// connectionString reads a URL or a DSN that may hold a sensitive value. It keeps only the passwords out of messages,
// which may still name the host and the database.
func (b body) connectionString(name string) Secret {
	if !b.has(name) {
		return Secret{}
	}
	value, _ := b.constant(name).UnmarkDeep()
	if !value.IsKnown() {
		return Secret{}
	}
	if value.IsNull() || value.Type() != cty.String || value.AsString() == "" {
		b.errorf(b.block.DefRange, "Empty value", "Give %s a value, as text.", name)
		return Secret{}
	}
	text := verbatim.Normalize(value.AsString())
	b.config.concealPasswords(text)
	return Secret{&text}
}

// These patterns find secrets in text. Each captures the secret in its one group.
const (
	passwordInURL    = `(?:://|^)[^:/@\s"]*:([^/\s"][^\s"]*)@`
	passwordSetting  = `(?i:password|pwd|[?&](?:token|privateKey|passcode))\s*=\s*('[^'\n]*'|[^\s"&;]+)`
	credentialInHCL  = `\b(?:password|token|private_key\w*)\s*=\s*"([^"\n]+)`
	webhookPathInHCL = `\burl\s*=\s*"https?://[^/"\n]+/([^"\n]+)`
)

var (
	// writtenPassword finds the passwords in a connection string.
	writtenPassword = regexp.MustCompile(passwordInURL + "|" + passwordSetting)
	// writtenSecret finds what may be a secret in a project's file, even one that could not be decoded.
	writtenSecret = regexp.MustCompile(writtenPassword.String() + "|" + credentialInHCL + "|" + webhookPathInHCL)
	plainWord     = regexp.MustCompile(`^\w+$`)
)

func (c *Config) concealPasswords(connection string) {
	for _, match := range writtenPassword.FindAllStringSubmatch(connection, -1) {
		password := match[1] + strings.Trim(match[2], "'")
		decoded, _ := url.PathUnescape(password) // After an error it is empty, which conceal ignores.
		c.conceal(password, decoded)
	}
}

// concealValue keeps all the text in a sensitive value out of messages.
func (c *Config) concealValue(value cty.Value) {
	for _, v := range cty.DeepValues(value) {
		if v.Type() == cty.String && v.IsKnown() && !v.IsNull() {
			c.conceal(v.AsString())
			c.concealPasswords(v.AsString())
		}
	}
}

// longestWord is the length up to which a secret may be an ordinary word, such as "postgres". Such a secret is hidden
// only where it stands alone, and not within a longer word.
const longestWord = 11

// conceal adds to the secrets. It keeps the longest first, so that one that contains another is hidden whole.
func (c *Config) conceal(secrets ...string) {
	for _, secret := range secrets {
		secret = strings.TrimSpace(secret)
		if secret != "" && !slices.Contains(c.secrets, secret) {
			c.secrets = append(c.secrets, secret)
		}
	}
	slices.SortFunc(c.secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

// Redact takes sensitive values and passwords out of a message that may quote a driver or a server.
func (c *Config) Redact(text string) string {
	return c.replaceSecrets(text, func(string) string { return "(sensitive)" })
}

func (c *Config) replaceSecrets(text string, with func(string) string) string {
	for _, secret := range c.secrets {
		if !strings.Contains(text, secret) {
			continue
		}
		pattern := regexp.QuoteMeta(strings.ToValidUTF8(secret, "\uFFFD"))
		if len(secret) <= longestWord && plainWord.MatchString(secret) {
			pattern = `\b` + pattern + `\b`
		}
		text = regexp.MustCompile(pattern).ReplaceAllStringFunc(text, with)
	}
	return text
}

// Masked returns the text of a file for a snippet: with stars for its secrets, and every offset kept.
func (c *Config) Masked(name string) []byte {
	text, known := c.Files[name]
	if !known {
		return nil
	}
	stars := func(secret string) string { return strings.Repeat("*", len(secret)) }
	masked := []byte(c.replaceSecrets(string(text), stars))
	for _, match := range writtenSecret.FindAllSubmatchIndex(text, -1) {
		for group := range slices.Chunk(match[2:], 2) {
			if start, end := group[0], group[1]; start >= 0 {
				copy(masked[start:end], bytes.Repeat([]byte("*"), end-start))
			}
		}
	}
	return masked
}
