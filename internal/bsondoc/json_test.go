package bsondoc

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"pgregory.net/rapid"

	"github.com/towline-db/towline/internal/bsondoc/bsontest"
)

func text(s string) Value { return View(String, bsoncore.AppendString(nil, s)) }

func requireStorableJSON(t rapid.TB, out []byte) {
	if !json.Valid(out) || !utf8.Valid(out) || bytes.Contains(bytes.ReplaceAll(out, []byte(`\\`), nil), []byte(`\u0000`)) {
		t.Fatalf("a JSON column would refuse %q", out)
	}
}

// The driver's own relaxed form is the measure, since it too forgets an integer's width.
func TestTheDriverReadsTheJSONBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := JSONWriter{RoughDoubles: rapid.Bool().Draw(t, "rough")}
		for range 20 {
			doc := bsontest.Usual().Document(t, bson.RawValue{}, 3)
			out := w.Append(nil, View(Document, doc))
			var back bson.Raw
			if err := bson.UnmarshalExtJSON(out, false, &back); err != nil {
				t.Fatalf("%s: %v", out, err)
			}
			want, err := bson.MarshalExtJSON(doc, false, false)
			if got, _ := bson.MarshalExtJSON(back, false, false); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("%s is read as\n%s, want\n%s (%v)", out, got, want, err)
			}
		}
	})
}

func TestADoubleHasTheFewestDigitsThatReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 100 {
			short := float64(rapid.Int64Range(-2e15, 2e15).Draw(t, "digits")) / math.Pow10(rapid.IntRange(0, 6).Draw(t, "places"))
			for _, f := range []float64{short, math.Nextafter(short, 1e30), math.Nextafter(short, -1e30)} {
				want := strconv.FormatFloat(f, 'f', -1, 64)
				if !strings.Contains(want, ".") {
					want += ".0"
				}
				if got := string(appendPlainDouble(nil, f)); got != want {
					t.Fatalf("got %s, want %s", got, want)
				}
			}
		}
	})
}

func TestJSONIsAsTheManualSays(t *testing.T) {
	one := parse(t, "1")
	for want, v := range map[string]Value{
		`7.0`:                                         parse(t, "7.0"),
		`100000000000000000000.0`:                     parse(t, "1e20"),
		`{"$numberDouble":"1E+21"}`:                   parse(t, "1e21"),
		`{"$numberDouble":"1E-21"}`:                   parse(t, "1e-21"),
		`{"$numberDouble":"-0.0"}`:                    parse(t, "-0.0"),
		`{"$numberDouble":"NaN"}`:                     parse(t, `{"$numberDouble": "NaN"}`),
		`9007199254740993`:                            parse(t, "9007199254740993"),
		`{"$date":{"$numberLong":"-1"}}`:              parse(t, `{"$date": {"$numberLong": "-1"}}`),
		`{"$date":"9999-12-31T23:59:59.999Z"}`:        parse(t, `{"$date": {"$numberLong": "253402300799999"}}`),
		`{"$date":{"$numberLong":"253402300800000"}}`: parse(t, `{"$date": {"$numberLong": "253402300800000"}}`),
		`"100% \"é\"\t\u001A"`:                        text("100% \"é\"\t\x1a"),
		`{"$text":"left%00right"}`:                    text("left\x00right"),
		`{"$text":"100%25 caf%E9 é"}`:                 text("100% caf\xe9 é"),
		`{"$symbol":{"$text":"%00"}}`:                 {Symbol, text("\x00").Data},
		`{"$text:gr%F6sse":1}`:                        document("gr\xf6sse", one),
		`{"$text:$oid":1}`:                            document("$oid", one),
		`{"$text:$text:a":1}`:                         document("$text:a", one),
		`{"$text:$regex":"a"}`:                        document("$regex", text("a")),
		`{"$regex":1}`:                                document("$regex", one),
		`{"$ref":1}`:                                  document("$ref", one),
		`{"$bson":"AxMAAAAQYQABAAAAEGEAAQAAAAA="}`:    document("a", one, one),
		`{"$bson":"BQEAAAACeA=="}`:                    {Binary, "\x01\x00\x00\x00\x02x"},
		`{"$numberDecimal":"0"}`:                      View(Decimal128, bsoncore.AppendDecimal128(nil, 0x3041ED09BEAD87C0, 0x378D8E6400000000)),
	} {
		if got := new(JSONWriter).Append(nil, v); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWhatAJSONColumnWouldAlterIsKeptAsBSON(t *testing.T) {
	var wide []byte
	for i := range 50 {
		wide = bsoncore.AppendNullElement(wide, fmt.Sprint(i%49))
	}
	for name, v := range map[string]Value{
		"a long name":             document(strings.Repeat("n", 1<<16), parse(t, "1")),
		"a repeat among 50 names": View(Document, bsoncore.BuildDocument(nil, wide)),
	} {
		if got := new(JSONWriter).Append(nil, v); !bytes.HasPrefix(got, []byte(`{"$bson":`)) {
			t.Errorf("%s: got %.80s", name, got)
		}
	}
}

func TestJSONStaysWithinTheDepthLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := JSONWriter{Depth: rapid.IntRange(4, 7).Draw(t, "depth")}
		out := w.Append(nil, View(Document, bsontest.Odd().Document(t, bson.RawValue{}, 6)))
		requireStorableJSON(t, out)
		tokens, depth := json.NewDecoder(bytes.NewReader(out)), 0
		for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
			switch token {
			case json.Delim('{'), json.Delim('['):
				if depth++; depth > w.Depth {
					t.Fatalf("%s is deeper than %d", out, w.Depth)
				}
			case json.Delim('}'), json.Delim(']'):
				depth--
			}
		}
	})
}

func TestOnlyDoublesThatMySQLWouldChangeAreQuoted(t *testing.T) {
	w := JSONWriter{RoughDoubles: true}
	const want = `[129.5,0.1,{"$numberDouble":"0.9999999999999999"}]`
	if got := w.Append(nil, parse(t, "[129.5, 0.1, 0.9999999999999999]")); string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWritingJSONAllocatesNothing(t *testing.T) {
	doc, buf := View(Document, bsontest.Listing(t)), make([]byte, 0, 1<<10)
	var w JSONWriter
	if n := testing.AllocsPerRun(10, func() { w.Append(buf, doc) }); n != 0 {
		t.Errorf("%v allocations for a document", n)
	}
}

func BenchmarkJSON(b *testing.B) {
	doc := View(Document, bsontest.Listing(b))
	var w JSONWriter
	var buf []byte
	b.SetBytes(int64(len(doc.Data)))
	b.ReportAllocs()
	for b.Loop() {
		buf = w.Append(buf[:0], doc)
	}
}
