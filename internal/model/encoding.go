package model

import (
	"encoding/binary"
	"errors"
)

// ErrBadEncoding reports bytes that AppendRow did not write.
var ErrBadEncoding = errors.New("the bytes are not an encoded row")

// Append appends a form of v that is no prefix of any other Value's. Trails
// store it: the kind, then whichever of the number, time and data that kind has.
func (v Value) Append(dst []byte) []byte {
	dst = append(dst, byte(v.Kind()))
	switch v.Kind() {
	case Absent, Null:
		return dst
	case Bool, Int:
		return binary.AppendVarint(dst, v.n)
	case Float:
		return binary.LittleEndian.AppendUint64(dst, uint64(v.n))
	case Time:
		return binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(dst, v.n), int64(v.nanos())), int64(v.zone()))
	case BSON:
		dst = append(dst, byte(v.n))
	}
	return append(binary.AppendUvarint(dst, uint64(len(v.s))), v.s...)
}

// AppendRow appends each of row's values.
func AppendRow(dst []byte, row Row) []byte {
	for _, v := range row {
		dst = v.Append(dst)
	}
	return dst
}

// ReadRow fills row from the start of encoded, and returns what follows. The
// values point into encoded. It does not check that a BSON or JSON is valid.
func ReadRow(row Row, encoded string) (rest string, err error) {
	d := decoder{rest: encoded}
	for i := range row {
		row[i] = d.value()
	}
	if d.failed {
		return "", ErrBadEncoding
	}
	return d.rest, nil
}

type decoder struct {
	rest   string
	failed bool
}

func (d *decoder) value() Value {
	v := Value{head: uint64(d.byte())}
	switch v.Kind() {
	case Absent, Null:
	case Bool, Int:
		v.n = d.varint()
	case Float:
		for shift := 0; shift < 64; shift += 8 {
			v.n |= int64(d.byte()) << shift
		}
	case Time:
		v = timeValue(d.varint(), int32(d.varint()), int16(d.varint()))
	case BSON:
		v.n = int64(d.byte())
		fallthrough
	case Decimal, Text, Bytes, JSON, Rows:
		if size := d.uvarint(); size <= uint64(len(d.rest)) {
			v.s, d.rest = d.rest[:size], d.rest[size:]
			break
		}
		fallthrough
	default:
		d.failed = true
	}
	return v
}

func (d *decoder) byte() byte {
	if d.rest == "" {
		d.failed = true
		return 0
	}
	b := d.rest[0]
	d.rest = d.rest[1:]
	return b
}

func (d *decoder) uvarint() (n uint64) {
	for shift := 0; shift < 64; shift += 7 {
		b := d.byte()
		if n |= uint64(b&0x7F) << shift; b < 0x80 {
			return n
		}
	}
	d.failed = true
	return 0
}

func (d *decoder) varint() int64 {
	n := d.uvarint()
	return int64(n>>1) ^ -int64(n&1)
}
