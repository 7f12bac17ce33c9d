package forge

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/drover-fleet/drover/internal/api/gitname"
	"github.com/drover-fleet/drover/internal/testenv"
)

// dialect is what a forge's API documents for pull requests.
type dialect struct {
	kind, repo, pulls    string
	query, update        string
	branch, target, body string
	duplicate            int
	render               func(number int, fields map[string]string, fromFork bool) any
}

var dialects = []dialect{
	{
		kind: GitHub, repo: "team/app", pulls: "/api/v3/repos/team/app/pulls", query: "base=main&head=team%3Afix&page=1&state=open",
		update: "PATCH", branch: "head", target: "base", body: "body", duplicate: 422,
		render: func(number int, fields map[string]string, fromFork bool) any {
			return map[string]any{
				"id": 9000 + number, "number": number, "html_url": fmt.Sprint("page/", number), "body": fields["body"],
				"head": map[string]any{"ref": fields["head"], "repo": map[string]int{"id": map[bool]int{false: 1, true: 2}[fromFork]}},
				"base": map[string]any{"ref": fields["base"], "repo": map[string]int{"id": 1}},
			}
		},
	},
	{
		kind: GitLab, repo: "team/group/app", pulls: "/api/v4/projects/team%2Fgroup%2Fapp/merge_requests", query: "page=1&source_branch=fix&state=opened&target_branch=main",
		update: "PUT", branch: "source_branch", target: "target_branch", body: "description", duplicate: 409,
		render: func(number int, fields map[string]string, fromFork bool) any {
			return map[string]any{
				"id": 9000 + number, "iid": number, "web_url": fmt.Sprint("page/", number), "description": fields["description"],
				"source_branch": fields["source_branch"], "target_branch": fields["target_branch"],
				"source_project_id": map[bool]int{false: 1, true: 2}[fromFork], "target_project_id": 1,
			}
		},
	},
}

// standIn has a fork's pull request as number 1, and at most one of the repository's own, as number 2.
type standIn struct {
	dialect
	mu   sync.Mutex
	open map[string]string
	// beforeCreate is called between the client's search and its creation.
	beforeCreate func()
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var sent map[string]string
	_ = json.NewDecoder(r.Body).Decode(&sent)
	call := r.Method + " " + r.URL.EscapedPath()
	if call == "POST "+s.pulls && s.beforeCreate != nil {
		s.beforeCreate()
	}
	switch {
	case r.Header.Get("Authorization") != "Bearer the-token":
		http.Error(w, `{"message": "Bad credentials"}`, http.StatusUnauthorized)
	case call == "GET "+s.pulls && r.URL.RawQuery == s.query:
		list := []any{s.render(1, map[string]string{s.branch: "fix", s.target: "main"}, true)}
		if s.open != nil {
			list = append(list, s.render(2, s.open, false))
		}
		_ = json.NewEncoder(w).Encode(list)
	case call == "POST "+s.pulls && s.open != nil:
		http.Error(w, `{"message": "It exists"}`, s.duplicate)
	case call == "POST "+s.pulls && len(sent) == 4 && sent["title"] != "" && sent[s.branch] != "" && sent[s.target] != "":
		s.open = sent
		w.WriteHeader(http.StatusCreated)
		_ = json.NewEncoder(w).Encode(s.render(2, sent, false))
	case call == s.update+" "+s.pulls+"/2" && len(sent) == 1:
		s.open[s.body] = sent[s.body]
	default:
		http.Error(w, `{"message": "Not Found"}`, http.StatusNotFound)
	}
}

func clientOf(t *testing.T, kind, repo string, handler http.Handler) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return New(kind, testenv.Must(gitname.ParseURL(server.URL+"/"+repo))(t), "", "the-token")
}

func TestABranchGetsOnePullRequestOnGitHubAndGitLab(t *testing.T) {
	for _, d := range dialects {
		t.Run(d.kind, func(t *testing.T) {
			s := &standIn{dialect: d}
			client := clientOf(t, d.kind, d.repo, s)
			expect := func(p Proposal, address, body string) {
				t.Helper()
				p.Branch, p.Target, p.Title = "fix", "main", "Fix"
				if got, err := client.Propose(t.Context(), p); err != nil || got != address || strings.TrimSuffix(s.open[d.body], marker) != body {
					t.Errorf("got %q, %v, and the forge has %q; want %s with %q", got, err, s.open, address, body)
				}
			}
			expect(Proposal{Body: "First"}, "page/2", "First")
			expect(Proposal{Body: "Second"}, "page/2", "Second")
			s.open[d.body] = "A person's own words"
			expect(Proposal{Body: "Third"}, "page/2", "A person's own words")
			s.open = nil
			expect(Proposal{Body: "After it was closed", Opened: "page/2"}, "page/2", "")
			s.beforeCreate = func() { s.open = map[string]string{d.branch: "fix", d.target: "main", d.body: "Another worker's"} }
			expect(Proposal{Body: "Too late"}, "page/2", "Another worker's")
		})
	}
}

func TestAnOutageOrARateLimitIsToldFromARefusal(t *testing.T) {
	for _, c := range []struct {
		status        int
		header, value string
		down          bool
	}{
		{502, "", "", true}, {429, "", "", true}, {403, "Retry-After", "60", true}, {403, "X-RateLimit-Remaining", "0", true},
		{403, "X-RateLimit-Remaining", "4999", false}, {401, "", "", false}, {404, "", "", false}, {301, "Location", "/elsewhere", false}, {200, "", "", false},
	} {
		calls := 0
		err := clientOf(t, GitHub, "team/app", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			calls++
			if c.header != "" {
				w.Header().Set(c.header, c.value)
			}
			http.Error(w, "<html>", c.status)
		})).Check(t.Context())
		if err == nil || errors.Is(err, ErrDown) != c.down || calls != 1 {
			t.Errorf("%+v gives %v after %d calls", c, err, calls)
		}
	}
}

func TestTheAPIIsFoundFromTheRepositorysAddress(t *testing.T) {
	for address, want := range map[string]string{
		"https://github.com/team/app.git":             "https://api.github.com/repos/team/app",
		"git@github.com:team/app.git":                 "https://api.github.com/repos/team/app",
		"https://github.example.com/team/app":         "https://github.example.com/api/v3/repos/team/app",
		"ssh://git@gitlab.example.com:2222/a/b/c.git": "https://gitlab.example.com/api/v4/projects/a%2Fb%2Fc",
		"http://example.com:3000/git/team/app":        "http://example.com:3000/git/api/v1/repos/team/app",
	} {
		url := testenv.Must(gitname.ParseURL(address))(t)
		if got := New(KindOf("", url), url, "", "").root; got != want {
			t.Errorf("%s has its API at %s, want %s", address, got, want)
		}
	}
}
