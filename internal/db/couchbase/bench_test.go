package couchbase

import (
	"strings"
	"testing"

	"github.com/couchbase/gocb/v2"

	"github.com/towline-db/towline/internal/model"
)

// transcoder is called through its interface, as the driver calls it.
var transcoder gocb.Transcoder = verbatim{}

// BenchmarkEncode checks a document of about 500 bytes, and hands it to the driver. The mapping has made its JSON.
func BenchmarkEncode(b *testing.B) {
	row := model.Row{model.TextValue("orders::1234567"), model.JSONValue(`{"text":"` + strings.Repeat("word ", 98) + `"}`)}
	w := model.Writes{Table: &model.Table{Name: "orders"}, Puts: []model.Row{row}}
	b.ReportAllocs()
	for b.Loop() {
		if err := checkWrites(w); err != nil {
			b.Fatal(err)
		}
		if _, _, err := transcoder.Encode(row[model.DocumentColumn].Data()); err != nil {
			b.Fatal(err)
		}
	}
}
