// Package model holds the types and contracts that the engine and the adapters share.
package model

import (
	"math"
	"time"
	"unsafe"
)

// Kind says what a Value holds.
type Kind uint8

// The kinds of Value. Their numbers are stored in trails.
const (
	Absent  Kind = iota // not known, which is not the same as Null
	Null                // SQL NULL
	Bool                // true or false
	Int                 // a 64-bit integer
	Float               // a 64-bit float
	Decimal             // plain digits with an optional sign and point, never an exponent
	Text                // UTF-8
	Bytes               // any bytes
	Time                // an instant; a date or a time with no zone is held as if it were in UTC
	JSON                // JSON text
	BSON                // one BSON value: a type byte and its encoding
	Rows                // rows of another table, one after another as AppendRow writes them
)

// Value is one column of one row. The zero Value is Absent.
// Two Values are == when they have the same kind and representation.
type Value struct {
	// head is the Kind, and above it a Time's minutes east of UTC and nanoseconds. With
	// a field for each, the compiler would keep no Value in registers.
	head uint64
	n    int64  // Bool, Int, Float bits, Time seconds, BSON type
	s    string // Decimal, Text, Bytes, JSON, BSON, Rows
}

// NullValue returns SQL NULL.
func NullValue() Value { return Value{head: uint64(Null)} }

// BoolValue returns b as a Value.
func BoolValue(b bool) Value {
	if b {
		return Value{head: uint64(Bool), n: 1}
	}
	return Value{head: uint64(Bool)}
}

// IntValue returns n as a Value.
func IntValue(n int64) Value { return Value{head: uint64(Int), n: n} }

// FloatValue returns f as a Value.
func FloatValue(f float64) Value { return Value{head: uint64(Float), n: int64(math.Float64bits(f))} }

// DecimalValue returns digits such as "-12.50" as a Value.
func DecimalValue(digits string) Value { return Value{head: uint64(Decimal), s: digits} }

// TextValue returns s as a Value.
func TextValue(s string) Value { return Value{head: uint64(Text), s: s} }

// BytesValue returns the bytes of s as a Value.
func BytesValue(s string) Value { return Value{head: uint64(Bytes), s: s} }

// JSONValue returns JSON text as a Value.
func JSONValue(text string) Value { return Value{head: uint64(JSON), s: text} }

// BSONValue returns the BSON value of the given type and encoding.
func BSONValue(typ byte, data string) Value { return Value{head: uint64(BSON), n: int64(typ), s: data} }

// TimeValue returns the instant t as a Value.
func TimeValue(t time.Time) Value { return timeValue(t.Unix(), int32(t.Nanosecond()), 0) }

// ZonedValue returns t with its offset, in whole minutes, for a column of TypeZoned.
func ZonedValue(t time.Time) Value {
	_, offset := t.Zone()
	return timeValue(t.Unix(), int32(t.Nanosecond()), int16(offset/60))
}

func timeValue(seconds int64, nanos int32, zone int16) Value {
	return Value{head: uint64(Time) | uint64(uint16(zone))<<16 | uint64(uint32(nanos))<<32, n: seconds}
}

func (v Value) zone() int16  { return int16(v.head >> 16) }
func (v Value) nanos() int32 { return int32(v.head >> 32) }

// RowsValue returns rows that AppendRow has written as a Value.
func RowsValue(encoded string) Value { return Value{head: uint64(Rows), s: encoded} }

// Kind returns what v holds. Each accessor below is valid only for its kind.
func (v Value) Kind() Kind { return Kind(v.head) }

// Bool returns a Bool.
func (v Value) Bool() bool { return v.n != 0 }

// Int returns an Int.
func (v Value) Int() int64 { return v.n }

// Float returns a Float.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.n)) }

// Time returns a Time, in UTC.
func (v Value) Time() time.Time { return time.Unix(v.n, int64(v.nanos())).UTC() }

// Offset returns a Time's distance east of UTC, which is zero unless it is a ZonedValue.
func (v Value) Offset() time.Duration { return time.Duration(v.zone()) * time.Minute }

// Data returns the content of a Decimal, Text, Bytes, JSON, BSON or Rows.
func (v Value) Data() string { return v.s }

// BSONType returns the type byte of a BSON.
func (v Value) BSONType() byte { return byte(v.n) }

// Row is indexed like its Table's Columns. It is never changed once handed on.
type Row []Value

// Pick returns the given columns of r.
func (r Row) Pick(arena *Arena, columns []int) Row {
	picked := arena.Row(len(columns))
	for i, column := range columns {
		picked[i] = r[column]
	}
	return picked
}

// Size returns the bytes of memory that r holds.
func (r Row) Size() int {
	size := int(unsafe.Sizeof(r)) + len(r)*int(unsafe.Sizeof(Value{}))
	for i := range r {
		size += len(r[i].s)
	}
	return size
}

// SizeOf returns the sum of the rows' Sizes.
func SizeOf(rows []Row) (size int) {
	for _, row := range rows {
		size += row.Size()
	}
	return size
}
