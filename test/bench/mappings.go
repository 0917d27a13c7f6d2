package main

import (
	"context"
	"errors"
	"fmt"
)

// readingsPipeline makes ten rows of each reading: its own, six samples and three tags.
const readingsPipeline = `tables:
  readings:
    columns:
      sensor: text
      taken: timestamp
      sequence: bigint
      revision: int
      alarm: bool
      note: text
      harbour: {from: site.harbour, type: text}
      berth: {from: site.berth, type: int}
      latitude: {from: site.latitude, type: double}
      longitude: {from: site.longitude, type: double}
    children:
      samples: {from: "samples[]", columns: {sample: {from: ., type: double}}}
      tags: {from: "tags[]", columns: {tag: {from: ., type: text}}}
`

// normalize sets a copy into three tables against the direct one, in rows written.
func normalize(ctx context.Context, r *rig, w workload) ([]figure, error) {
	from, err := r.source(ctx, w)
	if err != nil {
		return nil, err
	}
	flags, err := r.pipelineFile(readingsPipeline)
	if err != nil {
		return nil, err
	}
	plain, mapped := r.loader(from, postgres, direct), r.loader(from, postgres, direct, flags...)
	plain.name = "the direct load"
	err = r.alternate(ctx, nil, mapped, plain)
	for i := range mapped.runs {
		mapped.runs[i].count *= 1 + samplesPerReading + tagsPerReading
	}
	return []figure{{"Normalized load, rows written, " + w.label, speed, mapped, plain, atLeast(0.6)}}, err
}

// An order has four lines and one of the customers, and a line has one of the products.
const ordersScript = `
CREATE TABLE customers AS SELECT n AS id, 'customer ' || n AS name, md5(n::text) AS address FROM generate_series(1, %[1]d / 10) n;
CREATE TABLE products AS SELECT n AS id, 'product ' || n AS name, (n / 7.0)::numeric(9,2) AS price FROM generate_series(0, 999) n;
CREATE TABLE orders AS SELECT n AS id, (n::int8 * 7919 %% (%[1]d / 10) + 1)::int AS customer, timestamptz '2026-01-01Z' + n * interval '1s' AS placed FROM generate_series(1, %[1]d) n;
CREATE TABLE lines AS SELECT n AS order_id, line, (n * 31 + line) %% 1000 AS product, line AS quantity FROM generate_series(1, %[1]d) n, generate_series(1, 4) line;
ALTER TABLE customers ADD PRIMARY KEY (id);
ALTER TABLE products ADD PRIMARY KEY (id);
ALTER TABLE orders ADD PRIMARY KEY (id), ADD FOREIGN KEY (customer) REFERENCES customers;
ALTER TABLE lines ADD PRIMARY KEY (order_id, line), ADD FOREIGN KEY (order_id) REFERENCES orders, ADD FOREIGN KEY (product) REFERENCES products;
ANALYZE`

const ordersPipeline = `tables:
  orders:
    embed:
      buyer: {one: customers}
      lines: {many: lines, embed: {item: {one: products}}}
`

// embed sets a copy of orders with three tables embedded against a direct copy of the four, in rows read.
// A row counts once, however many documents hold it.
func embed(ctx context.Context, r *rig) ([]figure, error) {
	db, err := r.newPostgresSource(ctx, &r.passing)
	if err != nil {
		return nil, err
	}
	from := source{database: db, table: "orders", rows: r.rows / 5}
	flags, err := r.pipelineFile(ordersPipeline)
	if err := errors.Join(err, execAll(ctx, db.sql, fmt.Sprintf(ordersScript, from.rows))); err != nil {
		return nil, err
	}
	plain, mapped := r.loader(from, mongoDB, direct), r.loader(from, mongoDB, direct, flags...)
	plain.name = "the direct load"
	err = r.alternate(ctx, nil, mapped, plain)
	for _, s := range []*side{plain, mapped} {
		for i := range s.runs {
			s.runs[i].count = from.rows*5 + from.rows/10 + 1000
		}
	}
	return []figure{{"Embedded load, rows read", speed, mapped, plain, atLeast(0.6)}}, err
}
