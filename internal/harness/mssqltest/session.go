package mssqltest

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"unicode/utf16"
)

// These are the types of TDS packets.
const (
	sqlBatch    = 1
	rpc         = 3
	reply       = 4
	attention   = 6
	transaction = 14
	prelogin    = 18
)

const (
	headerSize = 8
	packetSize = 4096
)

var le = binary.LittleEndian

// session is a client's connection.
type session struct {
	*Simulator
	conn net.Conn
	user string
	// isolated means that a snapshot transaction is open.
	isolated bool
	// changes is those of the open transaction, which is nil outside one.
	changes *[]change
}

func readMessage(conn io.Reader) (kind byte, body []byte, err error) {
	for header := make([]byte, headerSize); header[1]&1 == 0; {
		if _, err := io.ReadFull(conn, header); err != nil {
			return 0, nil, err
		}
		part := make([]byte, binary.BigEndian.Uint16(header[2:])-headerSize)
		if _, err := io.ReadFull(conn, part); err != nil {
			return 0, nil, err
		}
		kind = header[0]
		body = append(body, part...)
	}
	return kind, body, nil
}

func packets(kind byte, body []byte) (list [][]byte) {
	for part := range slices.Chunk(body, packetSize-headerSize) {
		header := binary.BigEndian.AppendUint16([]byte{kind, 0}, uint16(headerSize+len(part)))
		list = append(list, slices.Concat(header, []byte{0, 0, byte(len(list) + 1), 0}, part))
	}
	list[len(list)-1][1] = 1
	return list
}

func (s *session) send(body []byte) error {
	list := packets(reply, body)
	hangUp := false
	s.Set(func(settings *Settings) {
		if n := settings.HangUpAfter; n > 0 && n < len(list) && s.user != admin {
			list = list[:n]
			hangUp = true
			settings.HangUpAfter = 0
		}
	})
	if _, err := s.conn.Write(slices.Concat(list...)); err != nil || !hangUp {
		return err
	}
	return io.EOF
}

// serve ends on any error of the connection.
func (s *session) serve() {
	defer func() { _ = s.conn.Close() }()
	if s.logIn() != nil {
		return
	}
	for {
		kind, body, err := readMessage(s.conn)
		if err != nil {
			return
		}
		if err := s.send(s.answer(kind, body)); err != nil {
			return
		}
	}
}

func (s *session) answer(kind byte, body []byte) []byte {
	if kind == attention {
		return done(doneAttention)
	}
	in := bytes.NewBuffer(body[le.Uint32(body):]) // After ALL_HEADERS.
	switch kind {
	case sqlBatch:
		return s.run(fromUTF16(in.Bytes()), nil)
	case rpc:
		const executeSQL = "\xff\xff\x0a\x00\x00\x00"
		if string(in.Next(len(executeSQL))) == executeSQL {
			_, batch := readParameter(in)
			parameters := map[string]constant{}
			for in.Len() > 0 {
				name, parameter := readParameter(in)
				parameters[name] = parameter
			}
			return s.run(batch.value.(string), parameters)
		}
	case transaction:
		const begin, snapshot, began, rolledBack = 5, 5, 8, 10
		id := append([]byte{8}, "snapshot"...)
		s.isolated = le.Uint16(in.Next(2)) == begin
		if !s.isolated {
			return append(sized(envChange, slices.Concat([]byte{rolledBack, 0}, id)), done(0)...)
		}
		if level := in.Next(1)[0]; level == snapshot {
			return append(sized(envChange, slices.Concat([]byte{began}, id, []byte{0})), done(0)...)
		}
	}
	s.t.Errorf("the simulator does not know the request %d: %x", kind, body)
	return done(doneError)
}

func readParameter(in *bytes.Buffer) (name string, c constant) {
	name = fromUTF16(in.Next(2 * int(in.Next(1)[0])))
	kind := in.Next(2)[1]
	if kind == intN {
		in.Next(2)
		return name, constant{sqlType: named("bigint"), value: int64(le.Uint64(in.Next(8)))}
	}
	var data []byte
	length := le.Uint16(in.Next(2))
	if kind == nVarChar {
		in.Next(len(collation))
	}
	if length != unlimited {
		data = in.Next(int(le.Uint16(in.Next(2))))
	} else {
		in.Next(8)
		nextChunk := func() []byte { return in.Next(int(le.Uint32(in.Next(4)))) }
		for chunk := nextChunk(); len(chunk) > 0; chunk = nextChunk() {
			data = append(data, chunk...)
		}
	}
	if kind == nVarChar {
		return name, constant{sqlType: named("nvarchar"), value: fromUTF16(data)}
	}
	return name, constant{sqlType: named("varbinary"), value: data}
}

func fromUTF16(data []byte) string {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = le.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}

// logIn answers PRELOGIN and LOGIN7. It returns an error if the session is to end.
func (s *session) logIn() error {
	var settings Settings
	s.Set(func(current *Settings) { settings = *current })
	if err := s.agreeOnEncryption(settings); err != nil {
		return err
	}
	_, login, err := readMessage(s.conn)
	if err != nil {
		return err
	}
	user, accepted := s.authenticate(login, settings)
	if !accepted {
		return s.refuseLogin(18456, "Login failed for user '"+user+"'.")
	}
	if settings.Waking > 0 && user != admin {
		s.Set(func(current *Settings) { current.Waking-- })
		return s.refuseLogin(40613, "Database 'shop' on server 'simulator' is not currently available.")
	}
	s.user = user
	versions := slices.Concat([]byte{1, 0x74, 0, 0, 4}, shortText("Simulator"), []byte{16, 0, 0, 0})
	return s.send(append(sized(loginAck, versions), done(0)...))
}

func (s *session) refuseLogin(number int64, message string) error {
	_ = s.send(failure{number: number, message: message}.tokens()) // The session ends either way.
	return io.EOF
}

// agreeOnEncryption answers PRELOGIN. It fails the test for a client that would encrypt only its login.
func (s *session) agreeOnEncryption(settings Settings) error {
	const encryptionOption, entraOption, optionSize = 1, 6, 5
	const off, on, notSupported = 0, 1, 2
	_, body, err := readMessage(s.conn)
	if err != nil {
		return err
	}
	option := body
	for option[0] != encryptionOption {
		option = option[optionSize:]
	}
	agreed := body[binary.BigEndian.Uint16(option[1:])]
	if agreed == off {
		s.t.Error("a client has not asked for encryption")
	}
	if agreed != on || settings.Plaintext {
		agreed = notSupported
	}
	if err := s.send([]byte{encryptionOption, 0, 11, 0, 1, entraOption, 0, 12, 0, 1, 0xff, agreed, 0}); err != nil {
		return err
	}
	if agreed != on {
		return nil
	}
	wrapped := &handshake{Conn: s.conn}
	secured := tls.Server(wrapped, s.tls)
	if err := secured.Handshake(); err != nil {
		return err
	}
	wrapped.over = true
	s.conn = secured
	return nil
}

// authenticate returns the user of a LOGIN7 message, and whether its password or its token is right.
func (s *session) authenticate(login []byte, settings Settings) (user string, accepted bool) {
	const userAt, passwordAt, databaseAt = 40, 44, 68
	field := func(at int) []byte {
		offset := le.Uint16(login[at:])
		characters := le.Uint16(login[at+2:])
		return login[offset:][:2*characters]
	}
	password := bytes.Clone(field(passwordAt))
	for i, b := range password { // TDS scrambles it.
		password[i] = (b^0xa5)<<4 | (b^0xa5)>>4
	}
	if settings.Token != "" && bytes.Contains(login, toUTF16(settings.Token)) && len(password) == 0 {
		return databaseName, true
	}
	user = fromUTF16(field(userAt))
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted, known := s.passwords[user]
	return user, known && wanted == fromUTF16(password) && strings.EqualFold(fromUTF16(field(databaseAt)), databaseName)
}

// handshake carries a TLS handshake in PRELOGIN packets, until it is over.
type handshake struct {
	net.Conn
	unread bytes.Buffer
	over   bool
}

func (h *handshake) Read(p []byte) (int, error) {
	if h.over {
		return h.Conn.Read(p)
	}
	if h.unread.Len() == 0 {
		_, body, err := readMessage(h.Conn)
		if err != nil {
			return 0, err
		}
		h.unread.Write(body)
	}
	return h.unread.Read(p)
}

func (h *handshake) Write(p []byte) (int, error) {
	if h.over {
		return h.Conn.Write(p)
	}
	_, err := h.Conn.Write(slices.Concat(packets(prelogin, p)...))
	return len(p), err
}
