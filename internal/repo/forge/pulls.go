package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
)

// marker ends each description that drover wrote, and so may write again. It is not shown.
const marker = "\n\n<!-- drover -->"

// Proposal is a pull request that should exist.
type Proposal struct {
	Branch, Target string
	Title, Body    string
	// Opened is the address of the one that was opened for it before, if any. No second one is then opened.
	Opened string
}

// pull is a pull request as any of the forges gives it. GitLab has names of its own.
type pull struct {
	Number  int    `json:"number"`
	HTMLURL string `json:"html_url"`
	Body    string `json:"body"`
	Head    side   `json:"head"`
	Base    side   `json:"base"`

	IID           int    `json:"iid"`
	WebURL        string `json:"web_url"`
	Description   string `json:"description"`
	SourceBranch  string `json:"source_branch"`
	TargetBranch  string `json:"target_branch"`
	SourceProject int    `json:"source_project_id"`
	TargetProject int    `json:"target_project_id"`
}

type side struct {
	Ref  string `json:"ref"`
	SHA  string `json:"sha"`
	Repo struct {
		ID int `json:"id"`
	} `json:"repo"`
}

// pullFields are those that are sent.
type pullFields struct {
	Title string `json:"title,omitempty"`
	Body  string `json:"body,omitempty"`
	Head  string `json:"head,omitempty"`
	Base  string `json:"base,omitempty"`
	State string `json:"state,omitempty"`

	Description  string `json:"description,omitempty"`
	SourceBranch string `json:"source_branch,omitempty"`
	TargetBranch string `json:"target_branch,omitempty"`
}

func (p pull) address() string { return cmp.Or(p.HTMLURL, p.WebURL) }

// isFor passes over a fork's branch of the same name.
func (p pull) isFor(branch, target string) bool {
	return cmp.Or(p.Head.Ref, p.SourceBranch) == branch && cmp.Or(p.Base.Ref, p.TargetBranch) == target &&
		p.Head.Repo.ID == p.Base.Repo.ID && p.SourceProject == p.TargetProject
}

func (c *Client) pulls() string {
	if c.kind == GitLab {
		return "/merge_requests"
	}
	return "/pulls"
}

func (c *Client) pathOf(p pull) string {
	return fmt.Sprintf("%s/%d", c.pulls(), cmp.Or(p.IID, p.Number))
}

// Propose returns the address of the branch's open pull request, which it opens or brings up to date. Each
// forge refuses a second open one for the same branches, so two calls at once agree too.
func (c *Client) Propose(ctx context.Context, p Proposal) (string, error) {
	method, update := http.MethodPatch, pullFields{Body: p.Body + marker}
	create := pullFields{Title: p.Title, Body: update.Body, Head: p.Branch, Base: p.Target}
	if c.kind == GitLab {
		method, update = http.MethodPut, pullFields{Description: p.Body + marker}
		create = pullFields{Title: p.Title, Description: update.Description, SourceBranch: p.Branch, TargetBranch: p.Target}
	}
	open, found, err := c.find(ctx, p.Branch, p.Target)
	switch {
	case err != nil:
		return "", err
	case found && strings.HasSuffix(strings.TrimSpace(open.Body+open.Description), strings.TrimSpace(marker)):
		return open.address(), c.call(ctx, method, c.pathOf(open), update, nil)
	case found:
		return open.address(), nil
	case p.Opened != "":
		return p.Opened, nil
	}
	err = c.call(ctx, http.MethodPost, c.pulls(), create, &open)
	if _, refused := errors.AsType[*refusal](err); refused {
		if other, found, _ := c.find(ctx, p.Branch, p.Target); found {
			return other.address(), nil
		}
	}
	return open.address(), err
}

// find returns the open pull request of a branch. Gitea cannot filter by that, so all of its pages are read.
func (c *Client) find(ctx context.Context, branch, target string) (pull, bool, error) {
	query := map[string]url.Values{
		GitHub: {"state": {"open"}, "head": {path.Dir(c.repo.Path) + ":" + branch}, "base": {target}},
		GitLab: {"state": {"opened"}, "source_branch": {branch}, "target_branch": {target}},
		Gitea:  {"state": {"open"}, "sort": {"recentupdate"}, "limit": {"50"}},
	}[c.kind]
	for number := 1; ; number++ {
		query.Set("page", strconv.Itoa(number))
		page, err := c.page(ctx, query)
		for _, p := range page {
			if p.isFor(branch, target) {
				return p, true, nil
			}
		}
		if err != nil || len(page) == 0 || c.kind != Gitea {
			return pull{}, false, err
		}
	}
}

func (c *Client) page(ctx context.Context, query url.Values) (page []pull, err error) {
	err = c.call(ctx, http.MethodGet, c.pulls()+"?"+query.Encode(), nil, &page)
	return page, err
}

// MarkMerged ends a branch's pull request, once its commit head has reached the target with the commit merged.
// GitHub and GitLab notice that by themselves. Gitea closes it, unless its repository allows manual merges.
func (c *Client) MarkMerged(ctx context.Context, branch, target, head, merged string) error {
	if c.kind != Gitea {
		return nil
	}
	open, found, err := c.find(ctx, branch, target)
	// Whatever a person has added to the branch since is still to be merged.
	if err != nil || !found || open.Head.SHA != head {
		return err
	}
	err = c.call(ctx, http.MethodPost, c.pathOf(open)+"/merge", struct {
		Do            string `json:"Do"`
		MergeCommitID string `json:"MergeCommitID"`
	}{"manually-merged", merged}, nil)
	if _, refused := errors.AsType[*refusal](err); !refused {
		return err
	}
	comment := pullFields{Body: fmt.Sprintf("Merged into `%s` with %s.", target, merged)}
	if err := c.call(ctx, http.MethodPost, fmt.Sprintf("/issues/%d/comments", open.Number), comment, nil); err != nil {
		return err
	}
	return c.call(ctx, http.MethodPatch, c.pathOf(open), pullFields{State: "closed"}, nil)
}
