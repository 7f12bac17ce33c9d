package kubeapi

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
)

// Pod has the fields that the backend reads.
type Pod struct {
	Metadata struct {
		Name                string
		Labels, Annotations map[string]string
		DeletionTimestamp   string
	}
	Spec struct {
		HostPID    bool
		Containers []struct{ SecurityContext struct{ Privileged bool } }
		// Each volume has its name, and one key that says of what kind it is.
		Volumes []map[string]json.RawMessage
	}
	Status struct {
		Phase, Reason, Message                   string
		Conditions                               []Condition
		InitContainerStatuses, ContainerStatuses []ContainerStatus
	}
}

// Condition is one of a pod's, such as PodScheduled.
type Condition struct{ Type, Status, Reason, Message string }

// Condition returns the one of that type, or the zero value.
func (p *Pod) Condition(kind string) Condition {
	for _, c := range p.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return Condition{}
}

// ContainerStatus has at most one of its states set.
type ContainerStatus struct {
	Name, Image, ImageID string
	State                struct{ Waiting, Running, Terminated *State }
}

// State says why a container waits, or has ended.
type State struct {
	Reason, Message string
	ExitCode        int
}

func (c *Client) pods() string { return "/api/v1/namespaces/" + url.PathEscape(c.Namespace) + "/pods" }

// CreatePod is safe to repeat, since a pod's name is its own. It refuses a field that the server does not know.
func (c *Client) CreatePod(ctx context.Context, manifest any) error {
	err := c.call(ctx, http.MethodPost, c.pods()+"?fieldValidation=Strict", manifest, nil)
	if s, ok := errors.AsType[*status](err); ok && s.Reason == "AlreadyExists" {
		return nil
	}
	return err
}

// TryPod asks whether the pod would be admitted, and creates nothing.
func (c *Client) TryPod(ctx context.Context, manifest any) error {
	return c.call(ctx, http.MethodPost, c.pods()+"?fieldValidation=Strict&dryRun=All", manifest, nil)
}

// Pod returns the one of that name.
func (c *Client) Pod(ctx context.Context, name string) (*Pod, error) {
	var pod Pod
	err := c.call(ctx, http.MethodGet, c.pods()+"/"+name, nil, &pod)
	if err == nil && pod.Metadata.Name != name {
		err = c.unreachable(errors.New("the answer was not the pod"))
	}
	return &pod, err
}

// Pods returns those that a label selector picks.
func (c *Client) Pods(ctx context.Context, selector string) (all []Pod, err error) {
	query := url.Values{"labelSelector": {selector}, "limit": {"250"}}
	for {
		var page struct {
			Metadata struct{ Continue string }
			Items    []Pod
		}
		err := c.call(ctx, http.MethodGet, c.pods()+"?"+query.Encode(), nil, &page)
		all = append(all, page.Items...)
		if err != nil || page.Metadata.Continue == "" {
			return all, err
		}
		query.Set("continue", page.Metadata.Continue)
	}
}

// DeletePod starts a pod's removal. One that does not exist is no error.
func (c *Client) DeletePod(ctx context.Context, name string) error {
	if err := c.call(ctx, http.MethodDelete, c.pods()+"/"+name, nil, nil); !IsNoSuchPod(err) {
		return err
	}
	return nil
}

// May reports whether the account may do that to the namespace's pods, or to a subresource of them.
func (c *Client) May(ctx context.Context, verb, subresource string) (bool, error) {
	var review struct {
		Spec struct {
			Attributes map[string]string `json:"resourceAttributes"`
		} `json:"spec"`
	}
	review.Spec.Attributes = map[string]string{"namespace": c.Namespace, "verb": verb, "resource": "pods", "subresource": subresource}
	var answer struct{ Status struct{ Allowed bool } }
	err := c.call(ctx, http.MethodPost, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review, &answer)
	return answer.Status.Allowed, err
}
