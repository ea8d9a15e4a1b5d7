package testserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
)

// OpenSearch is the search server that audiences are timed against.
var OpenSearch = Program{Name: "opensearch", Packages: []string{"opensearch"}}

// StartOpenSearch starts one node on the indexes in data, which outlive it.
func StartOpenSearch(ctx context.Context, data string, heapGiB int) (*Process, error) {
	path, err := OpenSearch.Find(ctx)
	if err != nil {
		return nil, err
	}
	p, err := newProcess()
	if err != nil {
		return nil, err
	}
	prefix := filepath.Dir(filepath.Dir(path))
	p.command = func() *exec.Cmd {
		command := unprivileged(
			path,
			"-Ediscovery.type=single-node",
			"-Enetwork.host=127.0.0.1",
			fmt.Sprint("-Ehttp.port=", p.Port),
			"-Etransport.port=0",
			"-Epath.data="+data,
			"-Epath.logs="+p.Dir,
			"-Ecluster.routing.allocation.disk.threshold_enabled=false",
		)
		command.Env = append(
			os.Environ(),
			"JAVA_HOME="+filepath.Join(prefix, "lib", "jvm"),
			fmt.Sprintf("OPENSEARCH_JAVA_OPTS=-Xms%dg -Xmx%[1]dg", heapGiB),
		)
		return command
	}
	p.ready = func(ctx context.Context) error {
		health := fmt.Sprintf("http://127.0.0.1:%d/_cluster/health?wait_for_status=yellow", p.Port)
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, health, nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		if response.StatusCode != http.StatusOK {
			err = errors.New(response.Status)
		}
		return errors.Join(err, response.Body.Close())
	}
	if err := p.Start(ctx); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}
