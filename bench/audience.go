package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"healthctl/internal/testserver"
)

// eventNames lists each event as often as it happens in twenty.
var eventNames = strings.Fields("login login login login view view view view view click click click search search " +
	"purchase purchase share loan repayment logout")

// customers returns how many users the audience rows have: a million at the usual size.
func (b *bench) customers() int { return b.users * 10 / 3 }

// behaviour returns files of users, and of ten events for each over 90 days, a day to a file.
// A few users do far more than most.
func (b *bench) behaviour(users int) (string, error) {
	return b.input(fmt.Sprint("behaviour-", users), func(dir string) error {
		script := fmt.Sprintf(`SET memory_limit = '4GB';
			CREATE MACRO roll(n, salt, sides) AS CAST(hash(n, salt, %d) %% sides AS BIGINT);
			COPY (SELECT printf('u%%08d', n) AS ssoid, 18 + roll(n, 1, 60) AS age,
				['free', 'free', 'silver', 'gold'][1 + roll(n, 2, 4)] AS tier,
				roll(n, 3, 100) * 1000 AS credit_line, 'User ' || n AS name
				FROM range(1, %d + 1) t(n)) TO 'users.parquet';`, b.seed, users)
		each := users / 9
		for day := range 90 {
			script += fmt.Sprintf(`
				COPY (SELECT printf('u%%08d',
						1 + CAST(floor(pow(roll(n, 4, 1000000000) / 1e9, 1.5) * %[1]d) AS BIGINT)
						* 7919 %% %[1]d) AS ssoid,
					TIMESTAMPTZ '2026-09-29 00:00:00+00' + to_seconds(%[2]d * 86400 + roll(n, 5, 86400)) AS ts,
					%[5]s[1 + roll(n, 6, 20)] AS name,
					'e' || n AS id, roll(n, 7, 200) AS amount
					FROM range(%[3]d, %[4]d) t(n) ORDER BY ssoid) TO 'events-%02[2]d.parquet';`,
				users, day, day*each, (day+1)*each, "['"+strings.Join(eventNames, "', '")+"']")
		}
		_, err := b.duckdb(dir, script)
		return err
	})
}

func (b *bench) customerWarehouse(users int) (string, error) {
	files, err := b.behaviour(users)
	if err != nil {
		return "", err
	}
	return b.warehouse(fmt.Sprint("customers-", users), []string{"ingest", files})
}

// Silver and gold members of 25 to 55 who made a purchase of 50 or more in 30 days, and signed in twice in 60.
const (
	audienceRule = `{
  "statusConditions": [
    {"name": "range", "field": "age", "left": 25, "right": 55},
    {"name": "in", "field": "tier", "values": ["silver", "gold"]}],
  "eventConditions": [
    {"name": "event", "eventName": "purchase", "range": {"left": 1},
     "timeWindow": {"type": "fixed", "start": "2026-11-28", "end": "2026-12-28"},
     "conditions": [{"name": "range", "field": "amount", "left": 50}]},
    {"name": "event", "eventName": "login", "range": {"left": 2},
     "timeWindow": {"type": "fixed", "start": "2026-10-29", "end": "2026-12-28"}}]}`
	audienceSearch = `{"size": 10000, "_source": false, "sort": ["_doc"], "query": {"bool": {"filter": [
  {"range": {"age": {"gte": 25, "lte": 55}}}, {"terms": {"tier": ["silver", "gold"]}},
  {"has_child": {"type": "event", "query": {"bool": {"filter": [
    {"term": {"name": "purchase"}}, {"range": {"amount": {"gte": 50}}},
    {"range": {"ts": {"gte": "2026-11-28", "lt": "2026-12-28"}}}]}}}},
  {"has_child": {"type": "event", "min_children": 2, "query": {"bool": {"filter": [
    {"term": {"name": "login"}}, {"range": {"ts": {"gte": "2026-10-29", "lt": "2026-12-28"}}}]}}}}]}}}`
	audienceIndex = `{"settings": {"number_of_shards": 2, "number_of_replicas": 0,
    "refresh_interval": -1, "translog.durability": "async"},
  "mappings": {"_source": {"enabled": false}, "properties": {
    "kin": {"type": "join", "relations": {"user": "event"}},
    "age": {"type": "integer"}, "tier": {"type": "keyword"}, "name": {"type": "keyword"},
    "amount": {"type": "integer"}, "ts": {"type": "date"}}}}`
)

func (b *bench) audienceOf(users int, ids *[]string) (func() (timing, error), error) {
	data, err := b.customerWarehouse(users)
	if err != nil {
		return nil, err
	}
	rule, err := b.writeRule("audience", audienceRule)
	if err != nil {
		return nil, err
	}
	return func() (timing, error) {
		out, t, err := b.healthctl(data, "campaign", "audience", rule)
		*ids = strings.Fields(out)
		return t, err
	}, nil
}

// listAudienceCold times the command, which starts the program.
func (b *bench) listAudienceCold() (ours, theirs timing, err error) {
	var ids []string
	list, err := b.audienceOf(b.customers(), &ids)
	if err != nil {
		return ours, theirs, err
	}
	return b.besideSearch(list, &ids)
}

// listAudienceServed times a request to a server that has answered it before, as OpenSearch has.
func (b *bench) listAudienceServed() (ours, theirs timing, err error) {
	source, err := b.customerWarehouse(b.customers())
	if err != nil {
		return ours, theirs, err
	}
	data, err := b.clone(source)
	if err != nil {
		return ours, theirs, err
	}
	token, err := b.token(data)
	if err != nil {
		return ours, theirs, err
	}
	running, err := b.serve(data)
	if err != nil {
		return ours, theirs, err
	}
	var ids []string
	list := func() (timing, error) {
		began := time.Now()
		answer, err := b.request(http.MethodPost, running.url+"/v1/audience", token, audienceRule)
		ids = ids[:0]
		for _, id := range answer.Get("users").Array() {
			ids = append(ids, id.Str)
		}
		return timing{seconds: time.Since(began).Seconds()}, err
	}
	if err = warmUp(list); err == nil {
		ours, theirs, err = b.besideSearch(list, &ids)
	}
	var stopErr error
	ours.peak, stopErr = running.stop()
	return ours, theirs, cmp.Or(err, stopErr)
}

func warmUp(work func() (timing, error)) error {
	for range 5 {
		if _, err := work(); err != nil {
			return err
		}
	}
	return nil
}

// besideSearch times list, which sets ourIDs, beside OpenSearch.
func (b *bench) besideSearch(list func() (timing, error), ourIDs *[]string) (ours, theirs timing, err error) {
	var theirIDs []string
	fill := func(dir string) error { return b.withSearch(dir, search.fill) }
	index, err := b.input(fmt.Sprint("opensearch-", b.customers()), fill)
	if err != nil {
		return ours, theirs, err
	}
	err = b.withSearch(index, func(s search) (err error) {
		scroll := func() (t timing, err error) {
			// The caches are cleared, since a real audience would not repeat the last query.
			if _, err := s.ask(http.MethodPost, "/_cache/clear?query=true&request=true", ""); err != nil {
				return t, err
			}
			began := time.Now()
			theirIDs, err = s.scroll()
			return timing{seconds: time.Since(began).Seconds()}, err
		}
		// Its compiler and its join's ordinals warm up first.
		if err := warmUp(scroll); err != nil {
			return err
		}
		ours, theirs, err = b.median(list, scroll)
		return err
	})
	slices.Sort(theirIDs)
	if err == nil && (len(*ourIDs) == 0 || !slices.Equal(*ourIDs, theirIDs)) {
		err = fmt.Errorf("we list %d users, and OpenSearch %d others", len(*ourIDs), len(theirIDs))
	}
	remark("the audience is %d of %d users", len(*ourIDs), b.customers())
	return ours, theirs, err
}

func (b *bench) listTenfoldAudience() (ours, theirs timing, err error) {
	var ids []string
	large, err := b.audienceOf(10*b.customers(), &ids)
	if err != nil {
		return ours, theirs, err
	}
	usual, err := b.audienceOf(b.customers(), new([]string))
	if err != nil {
		return ours, theirs, err
	}
	ours, theirs, err = b.median(large, usual)
	remark("the audience is %d of %d users", len(ids), 10*b.customers())
	return ours, theirs, err
}

// search is a running OpenSearch.
type search struct {
	*bench
	url string
}

func (b *bench) withSearch(data string, work func(search) error) error {
	p, err := testserver.StartOpenSearch(b.ctx, data, 4)
	if err != nil {
		return err
	}
	err = work(search{b, fmt.Sprint("http://127.0.0.1:", p.Port)})
	return errors.Join(err, p.Close())
}

func (s search) ask(method, path, body string) (gjson.Result, error) {
	return s.request(method, s.url+path, "", body)
}

// request sends JSON, with a token unless that is empty, and returns the answer.
func (b *bench) request(method, url, token, body string) (gjson.Result, error) {
	request, err := http.NewRequestWithContext(b.ctx, method, url, strings.NewReader(body))
	if err != nil {
		return gjson.Result{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return gjson.Result{}, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || bytes.Contains(answer, []byte(`"errors":true`))) {
		err = fmt.Errorf("%s answered with %.500s", url, answer)
	}
	return gjson.ParseBytes(answer), err
}

// fill indexes each user as a parent, and their events as its children.
func (s search) fill() error {
	files, err := s.behaviour(s.customers())
	if err != nil {
		return err
	}
	bulk := s.path("bulk.ndjson")
	defer os.Remove(bulk)
	_, err = s.duckdb(files, fmt.Sprintf(`COPY (
		SELECT printf('{"index":{"_id":"%%s"}}|{"kin":"user","age":%%d,"tier":"%%s"}', ssoid, age, tier)
		FROM 'users.parquet'
		UNION ALL
		SELECT printf('{"index":{"routing":"%%s"}}|' ||
			'{"kin":{"name":"event","parent":"%%s"},"name":"%%s","amount":%%d,"ts":%%d}',
			ssoid, ssoid, name, amount, epoch_ms(ts))
		FROM 'events-*.parquet'
		) TO '%s' (FORMAT csv, HEADER false, QUOTE '', ESCAPE '', DELIMITER '\t')`, filepath.ToSlash(bulk)))
	if err != nil {
		return err
	}
	if _, err := s.ask(http.MethodPut, "/people", audienceIndex); err != nil {
		return err
	}
	file, err := os.Open(bulk)
	if err != nil {
		return err
	}
	defer file.Close()
	var group errgroup.Group
	group.SetLimit(3)
	lines := bufio.NewScanner(file)
	for batch := nextBulk(lines); batch != ""; batch = nextBulk(lines) {
		group.Go(func() error {
			_, err := s.ask(http.MethodPost, "/people/_bulk?filter_path=errors", batch)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, step := range []string{"_refresh", "_forcemerge?max_num_segments=1", "_flush"} {
		if _, err := s.ask(http.MethodPost, "/people/"+step, ""); err != nil {
			return err
		}
	}
	return nil
}

// nextBulk returns the body of a bulk request of about 2 MiB, or "" at the end. Each line has an action and a document.
func nextBulk(lines *bufio.Scanner) string {
	var body strings.Builder
	for body.Len() <= 2<<20 && lines.Scan() {
		body.WriteString(strings.Replace(lines.Text(), "|", "\n", 1) + "\n")
	}
	return body.String()
}

func (s search) scroll() (ids []string, err error) {
	const only = "scroll=1m&filter_path=_scroll_id,hits.hits._id"
	page, err := s.ask(http.MethodPost, "/people/_search?"+only, audienceSearch)
	for err == nil {
		hits := page.Get("hits.hits.#._id").Array()
		for _, hit := range hits {
			ids = append(ids, hit.Str)
		}
		if len(hits) < 10_000 {
			break
		}
		page, err = s.ask(http.MethodPost, "/_search/scroll?"+only, `{"scroll_id": `+page.Get("_scroll_id").Raw+`}`)
	}
	return ids, err
}
