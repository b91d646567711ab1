package harness

import (
	"net"
	"time"
)

// PatientConn gives each read and write the whole of Patience. One deadline for the connection
// would fail a test that holds it open, whenever a slow machine makes that test run longer.
type PatientConn struct{ net.Conn }

func (c PatientConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(Patience)) // if the connection is closed, Read says so
	return c.Conn.Read(p)
}

func (c PatientConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(Patience))
	return c.Conn.Write(p)
}
