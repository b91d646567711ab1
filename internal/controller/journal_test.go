package controller

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/model"
)

func TestJournalStaysSmallAndSurvivesATornLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	j := openJournal(path)
	j.noteState(state{Setup: "first"})
	const renewals = 2000
	for i := range renewals {
		j.noteCertificates(map[string]*model.Certificate{"shop/web": {Issuer: strings.Repeat("x", 1000), NotAfter: int64(i + 1)}, "shop/old": {}})
	}
	j.keepOnly(map[string]*model.Certificate{"shop/web": {}})
	if _, err := j.file.WriteString(`{"State":{"Setup":"tor`); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil || info.Size() > 2*journalSlack {
		t.Errorf("the journal is too large or gone: %v, %v", info, err)
	}

	openJournal(path).noteCertificates(map[string]*model.Certificate{"shop/new": {}})
	last := openJournal(path)
	if last.setup() != "first" || len(last.certificates) != 2 || last.certificates["shop/web"].NotAfter != renewals || last.certificates["shop/new"] == nil {
		t.Errorf("the journal holds %+v and %v", last.state, last.certificates)
	}
}
