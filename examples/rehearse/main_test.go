package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func traceFile(t *testing.T, rows string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace.csv")
	require.NoError(t, os.WriteFile(path, []byte("submit_seconds,duration_seconds,cpu,memory,gpu\n"+rows), 0o600))
	return path
}

func TestTheGeneratedWeekEndsWell(t *testing.T) {
	var out bytes.Buffer
	require.NoError(t, run(t.Context(), []string{"-json"}, &out))
	var got map[string]float64
	require.NoError(t, json.Unmarshal(out.Bytes(), &got))
	assert.Greater(t, got["jobs"], 1000.0)
	assert.Subset(t, got, map[string]float64{"finished": got["jobs"], "killed": 0, "leaked": 0})
	assert.Positive(t, got["refused_orders"], "the stockout was met")
	assert.Positive(t, got["failed_boots"])
}

func TestATraceFile(t *testing.T) {
	var out bytes.Buffer
	require.NoError(t, run(t.Context(), []string{"-trace", traceFile(t, "0,600,120,720Gi,8\n30,60,500m,1Gi,0\n")}, &out))
	assert.Contains(t, out.String(), "2 submitted, 2 finished, 0 killed")

	require.ErrorContains(t, run(t.Context(), []string{"-trace", traceFile(t, "0,600,1,1Gi,9\n")}, &out), "no built-in machine type holds")
	require.ErrorContains(t, run(t.Context(), []string{"-trace", traceFile(t, "0,600,many,1Gi,0\n")}, &out), "trace.csv: trace: line 2: column cpu")
	require.ErrorContains(t, run(t.Context(), []string{"week.csv"}, &out), "name a trace with -trace")
}
