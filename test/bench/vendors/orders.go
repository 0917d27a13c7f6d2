package vendors

import (
	"crypto/md5"
	"fmt"
	"strconv"
	"time"

	"github.com/towline-db/towline/internal/model"
)

// orders is the source's table on every path into a target.
var orders = &model.Table{Database: "shop", Name: "orders", Key: []int{0}, Columns: []model.Column{
	{Name: "id", Type: model.TypeBigint, NotNull: true},
	{Name: "customer", Type: model.TypeInt},
	{Name: "store", Type: model.TypeInt},
	{Name: "paid", Type: model.TypeBool},
	{Name: "total", Type: model.TypeDecimal, Precision: 12, Scale: 2},
	{Name: "tax", Type: model.TypeDecimal, Precision: 6, Scale: 2},
	{Name: "weight", Type: model.TypeDouble},
	{Name: "due", Type: model.TypeDate},
	{Name: "placed", Type: model.TypeDatetime, Scale: 6},
	{Name: "state", Type: model.TypeText, Length: 12},
	{Name: "city", Type: model.TypeText, Length: 40},
	{Name: "note", Type: model.TypeText, Length: 64},
}}

var orderColumns = orders.Names([]int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11})

func order(n int64) model.Row {
	start := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	cents := func(n int64) model.Value { return model.DecimalValue(fmt.Sprintf("%d.%02d", n/100, n%100)) }
	return model.Row{
		model.IntValue(n), model.IntValue(n % 9973), model.IntValue(n % 97), model.BoolValue(n%7 == 0),
		cents(n), cents(n % 500 * 10), model.FloatValue(float64(n) / 3),
		model.TimeValue(start.AddDate(0, 0, int(n%366))), model.TimeValue(start.Add(time.Duration(n) * time.Second)),
		model.TextValue("shipped"), model.TextValue(fmt.Sprint("port ", n%977)), model.TextValue(fmt.Sprintf("%x", md5.Sum(strconv.AppendInt(nil, n, 10)))),
	}
}

// orderPages ends each page where a source would.
func orderPages(rows int) (pages [][]model.Row) {
	size := model.PageBytes
	for n := range int64(rows) {
		if size >= model.PageBytes {
			pages, size = append(pages, nil), 0
		}
		row := order(n + 1)
		pages[len(pages)-1], size = append(pages[len(pages)-1], row), size+row.Size()
	}
	return pages
}

// plainValues returns rows as a SQL driver takes them.
func plainValues(rows []model.Row) [][]any {
	all := make([][]any, len(rows))
	for n, row := range rows {
		all[n] = make([]any, len(row))
		for i, v := range row {
			switch v.Kind() {
			case model.Int:
				all[n][i] = v.Int()
			case model.Bool:
				all[n][i] = v.Bool()
			case model.Float:
				all[n][i] = v.Float()
			case model.Time:
				all[n][i] = v.Time()
			default:
				all[n][i] = v.Data()
			}
		}
	}
	return all
}
