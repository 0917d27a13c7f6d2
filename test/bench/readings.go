package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

// A reading is the workload's document: about 500 bytes of BSON, in the types that applications use most.
type reading struct {
	ID       bson.ObjectID `bson:"_id"`
	Sensor   string
	Taken    time.Time
	Sequence int64
	Revision int32
	Alarm    bool
	Site     site
	Samples  []float64
	Tags     []string
	Note     string
}

type site struct {
	Harbour             string
	Berth               int32
	Latitude, Longitude float64
}

var (
	firstReading = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	vocabulary   = strings.Fields("tide swell current wind gust pressure salinity depth drift battery signal calibrated rising falling steady fouled")
)

const (
	writeBatch = 1000

	samplesPerReading = 6
	tagsPerReading    = 3
)

// A keyOrder gives the key of the reading numbered n.
type keyOrder func(n int) bson.ObjectID

// ascendingID ascends with n, as the keys that drivers make do.
func ascendingID(n int) (id bson.ObjectID) {
	binary.BigEndian.PutUint32(id[:], uint32(firstReading.Unix())+uint32(n))
	binary.BigEndian.PutUint64(id[4:], uint64(n))
	return id
}

func randomID(n int) (id bson.ObjectID) {
	binary.BigEndian.PutUint64(id[:], rand.New(rand.NewPCG(3, uint64(n))).Uint64())
	binary.BigEndian.PutUint32(id[8:], uint32(n))
	return id
}

// newReading returns the same document whenever n is the same.
func newReading(key keyOrder, n int) reading {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	word := func() string { return vocabulary[random.IntN(len(vocabulary))] }
	r := reading{
		ID: key(n), Sensor: fmt.Sprintf("buoy-%05d", random.IntN(100_000)), Taken: firstReading.Add(time.Duration(n) * time.Second),
		Sequence: int64(n), Alarm: random.IntN(50) == 0,
		Site: site{fmt.Sprintf("harbour-%03d", random.IntN(1000)), random.Int32N(60), random.Float64()*180 - 90, random.Float64()*360 - 180},
	}
	for range samplesPerReading {
		r.Samples = append(r.Samples, float64(random.IntN(100_000))/100)
	}
	for range tagsPerReading {
		r.Tags = append(r.Tags, word())
	}
	for len(r.Note) < 160 {
		r.Note += word() + " "
	}
	return r
}

// insertReadings writes the readings numbered from 0 up to count.
func insertReadings(ctx context.Context, readings *mongo.Collection, key keyOrder, count int) error {
	for first := 0; first < count; first += writeBatch {
		batch := make([]reading, min(writeBatch, count-first))
		for i := range batch {
			batch[i] = newReading(key, first+i)
		}
		if _, err := readings.InsertMany(ctx, batch); err != nil {
			return fmt.Errorf("insert readings: %w", err)
		}
	}
	return nil
}
