package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/stepmesh/stepmesh/test/chaos/internal/mesh"
)

const mebibyte = 1 << 20

// reading is one measurement.
type reading struct {
	name  string
	value float64
	// noise is a rise too small to mean anything, however small the value.
	noise float64
}

// sample measures the mesh. The readings always come in the same order.
func sample(ctx context.Context, m *mesh.Mesh) ([]reading, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var readings []reading
	for _, member := range m.Members {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", member.PID()))
		if err != nil {
			return nil, err
		}
		// The kernel drops a program's unused pages as it likes, which could hide a leak in the total.
		kibibytes, err := field(string(status), "RssAnon:")
		if err != nil {
			return nil, fmt.Errorf("%s: %w", member.Name, err)
		}
		readings = append(readings, reading{name: member.Name + " anon RSS, MiB", value: kibibytes / 1024, noise: 1})
	}
	for _, c := range m.Coordinators {
		vars, err := readVars(ctx, c.HTTP)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.Name, err)
		}
		readings = append(readings,
			reading{name: c.Name + " goroutines", value: vars.Goroutines, noise: 5},
			reading{name: c.Name + " heap, MiB", value: vars.Memstats.HeapAlloc / mebibyte, noise: 0.5})
	}
	info, err := m.Redis.Do(ctx, "INFO", "memory").Text()
	if err != nil {
		return nil, err
	}
	used, err := field(info, "used_memory:")
	if err != nil {
		return nil, err
	}
	keys, err := m.Redis.Do(ctx, "DBSIZE").Int64()
	readings = append(readings,
		reading{name: "redis used_memory, MiB", value: used / mebibyte, noise: 0.1},
		reading{name: "redis keys", value: float64(keys), noise: 10})
	return readings, err
}

// field returns the number that follows a label.
func field(text, label string) (value float64, err error) {
	_, rest, _ := strings.Cut(text, label)
	if _, err := fmt.Sscan(rest, &value); err != nil {
		return 0, fmt.Errorf("no number follows %q: %w", label, err)
	}
	return value, nil
}

type debugVars struct {
	Goroutines float64
	Memstats   struct{ HeapAlloc float64 }
}

func readVars(ctx context.Context, address string) (vars debugVars, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/debug/vars", nil)
	if err != nil {
		return vars, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return vars, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&vars)
	if err != nil || vars.Goroutines == 0 || vars.Memstats.HeapAlloc == 0 {
		return vars, fmt.Errorf("/debug/vars answered %s, without goroutines and memstats", response.Status)
	}
	return vars, nil
}
