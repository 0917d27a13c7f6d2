package couchbase

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/couchbase/gocb/v2"
	"github.com/couchbase/gocbcore/v10"

	"github.com/towline-db/towline/internal/model"
)

const patience = 30 * time.Second

var dataService = &gocb.WaitUntilReadyOptions{ServiceTypes: []gocb.ServiceType{gocb.ServiceTypeKeyValue}}

// Visitor is another client of a scope. It shares no code with the sink.
type Visitor struct {
	cluster *gocb.Cluster
	bucket  *gocb.Bucket
	scope   *gocb.Scope
}

func dial(address string) (*gocb.Cluster, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("the Couchbase address is no URL with one host")
	}
	password, _ := u.User.Password()
	return gocb.Connect(u.Scheme+"://"+u.Host, gocb.ClusterOptions{
		Username: u.User.Username(), Password: password, Transcoder: gocb.NewRawJSONTranscoder(),
		Tracer: &gocb.NoopTracer{}, Meter: &gocb.NoopMeter{},
		TimeoutsConfig:     gocb.TimeoutsConfig{KVTimeout: patience},
		TransactionsConfig: gocb.TransactionsConfig{CleanupConfig: gocb.TransactionsCleanupConfig{DisableLostAttemptCleanup: true}},
	})
}

// Open connects to the scope in a sink's address.
func Open(address string) (*Visitor, error) {
	cluster, err := dial(address)
	if err != nil {
		return nil, err
	}
	u, _ := url.Parse(address) // dial has parsed it
	bucket, scope, _ := strings.Cut(strings.Trim(u.Path, "/"), "/")
	v := &Visitor{cluster: cluster, bucket: cluster.Bucket(bucket)}
	v.scope = v.bucket.Scope(cmp.Or(scope, "_default"))
	if err := v.bucket.WaitUntilReady(patience, dataService); err != nil {
		return nil, errors.Join(err, v.Close())
	}
	return v, nil
}

// Close ends the connections.
func (v *Visitor) Close() error { return v.cluster.Close(nil) }

// Collection returns the driver's handle, which takes bodies as strings.
func (v *Visitor) Collection(name string) *gocb.Collection { return v.scope.Collection(name) }

// Put writes a document.
func (v *Visitor) Put(collection, key, body string) error {
	_, err := v.scope.Collection(collection).Upsert(key, body, nil)
	return err
}

// Remove deletes a document.
func (v *Visitor) Remove(collection, key string) error {
	_, err := v.scope.Collection(collection).Remove(key, nil)
	return err
}

// Get returns a document's body, or "" if there is none.
func (v *Visitor) Get(collection, key string) (body string, err error) {
	result, err := v.scope.Collection(collection).Get(key, nil)
	if errors.Is(err, gocb.ErrDocumentNotFound) {
		return "", nil
	}
	if err == nil {
		err = result.Content(&body)
	}
	return body, err
}

// Collections returns the bodies of all documents but Towline's own, by collection and key.
func (v *Visitor) Collections() (map[string]map[string]string, error) {
	scopes, err := v.bucket.CollectionsV2().GetAllScopes(nil)
	if err != nil {
		return nil, err
	}
	collections := map[string]map[string]string{}
	for _, scope := range scopes {
		for _, collection := range scope.Collections {
			if scope.Name != v.scope.Name() {
				break
			}
			documents, err := v.documents(collection.Name)
			if err != nil {
				return nil, err
			}
			if len(documents) > 0 {
				collections[collection.Name] = documents
			}
		}
	}
	return collections, nil
}

func (v *Visitor) documents(collection string) (map[string]string, error) {
	latest, err := v.latestWrites()
	if err != nil {
		return nil, err
	}
	scan, err := v.scope.Collection(collection).Scan(gocb.RangeScan{To: &gocb.ScanTerm{Term: "\xff"}}, &gocb.ScanOptions{IDsOnly: true, ConsistentWith: latest})
	if err != nil {
		return nil, err
	}
	documents := map[string]string{}
	for item := scan.Next(); item != nil; item = scan.Next() {
		if strings.HasPrefix(item.ID(), model.OwnPrefix) {
			continue
		}
		body, err := v.Get(collection, item.ID())
		if err != nil {
			return nil, errors.Join(err, scan.Close())
		}
		if body != "" {
			documents[item.ID()] = body
		}
	}
	return documents, scan.Err()
}

// latestWrites lets a scan wait for the disk. Test buckets have no replicas.
func (v *Visitor) latestWrites() (*gocb.MutationState, error) {
	agent, err := v.bucket.Internal().IORouter()
	if err != nil {
		return nil, err
	}
	var result *gocbcore.StatsResult
	ended := make(chan error, 1)
	_, err = agent.Stats(gocbcore.StatsOptions{Key: "vbucket-seqno", Deadline: time.Now().Add(patience)}, func(r *gocbcore.StatsResult, err error) {
		result = r
		ended <- err
	})
	if err == nil {
		err = <-ended
	}
	if err != nil {
		return nil, err
	}
	state := gocb.NewMutationState()
	for _, node := range result.Servers {
		for name, value := range node.Stats {
			var partition uint16
			if _, other := fmt.Sscanf(name, "vb_%d:high_seqno", &partition); other == nil && value != "0" {
				last, badLast := strconv.ParseUint(value, 10, 64)
				history, badHistory := strconv.ParseUint(node.Stats[fmt.Sprintf("vb_%d:uuid", partition)], 10, 64)
				state.Internal().Add(v.bucket.Name(), gocbcore.MutationToken{VbID: partition, VbUUID: gocbcore.VbUUID(history), SeqNo: gocbcore.SeqNo(last)})
				err = errors.Join(err, badLast, badHistory)
			}
		}
		err = errors.Join(err, node.Error)
	}
	return state, err
}
