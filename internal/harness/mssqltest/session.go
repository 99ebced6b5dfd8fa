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

// The types of TDS packets.
const (
	sqlBatch    = 1
	rpc         = 3
	reply       = 4
	attention   = 6
	transaction = 14
	prelogin    = 18

	headerSize, packetSize = 8, 4096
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
		kind, body = header[0], append(body, part...)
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
	list, hangUp := packets(reply, body), false
	s.Set(func(settings *Settings) {
		if n := settings.HangUpAfter; n > 0 && n < len(list) && s.user != admin {
			list, hangUp, settings.HangUpAfter = list[:n], true, 0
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
	for err := s.logIn(); err == nil; {
		var kind byte
		var body []byte
		if kind, body, err = readMessage(s.conn); err == nil {
			err = s.send(s.answer(kind, body))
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
		if s.isolated = le.Uint16(in.Next(2)) == begin; !s.isolated {
			return append(sized(envChange, slices.Concat([]byte{rolledBack, 0}, id)), done(0)...)
		} else if in.Next(1)[0] == snapshot {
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
		return name, constant{named("bigint"), int64(le.Uint64(in.Next(8)))}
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
		for chunk := in.Next(int(le.Uint32(in.Next(4)))); len(chunk) > 0; chunk = in.Next(int(le.Uint32(in.Next(4)))) {
			data = append(data, chunk...)
		}
	}
	if kind == nVarChar {
		return name, constant{named("nvarchar"), fromUTF16(data)}
	}
	return name, constant{named("varbinary"), data}
}

func fromUTF16(data []byte) string {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = le.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}

// logIn fails the test for a client that would encrypt only its login.
func (s *session) logIn() error {
	const encryption, off, on, notSupported = 1, 0, 1, 2
	_, body, err := readMessage(s.conn)
	if err != nil {
		return err
	}
	option := body
	for option[0] != encryption {
		option = option[5:]
	}
	var settings Settings
	s.Set(func(current *Settings) { settings = *current })
	agreed := body[binary.BigEndian.Uint16(option[1:])]
	if agreed == off {
		s.t.Error("a client has not asked for encryption")
	}
	if agreed != on || settings.Plaintext {
		agreed = notSupported
	}
	if err := s.send([]byte{encryption, 0, 11, 0, 1, 6, 0, 12, 0, 1, 0xff, agreed, 0}); err != nil { // Option 6 offers Entra.
		return err
	}
	if agreed == on {
		wrapped := &handshake{Conn: s.conn}
		secured := tls.Server(wrapped, s.tls)
		if err := secured.Handshake(); err != nil {
			return err
		}
		s.conn, wrapped.over = secured, true
	}
	if _, body, err = readMessage(s.conn); err != nil {
		return err
	}
	field := func(at int) []byte { return body[le.Uint16(body[at:]):][:2*le.Uint16(body[at+2:])] }
	user, password := fromUTF16(field(40)), bytes.Clone(field(44))
	for i, b := range password {
		password[i] = (b^0xa5)<<4 | (b^0xa5)>>4
	}
	s.mu.Lock()
	wanted, known := s.passwords[user]
	s.mu.Unlock()
	if settings.Token != "" && bytes.Contains(body, toUTF16(settings.Token)) && len(password) == 0 {
		user = databaseName
	} else if !known || wanted != fromUTF16(password) || !strings.EqualFold(fromUTF16(field(68)), databaseName) {
		_ = s.send(failure{18456, "Login failed for user '" + user + "'."}.tokens()) // It ends either way.
		return io.EOF
	}
	if settings.Waking > 0 && user != admin {
		s.Set(func(current *Settings) { current.Waking-- })
		_ = s.send(failure{40613, "Database 'shop' on server 'simulator' is not currently available."}.tokens()) // It ends either way.
		return io.EOF
	}
	s.user = user
	return s.send(append(sized(loginAck, slices.Concat([]byte{1, 0x74, 0, 0, 4}, shortText("Simulator"), []byte{16, 0, 0, 0})), done(0)...))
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
