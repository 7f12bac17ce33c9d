// Package kubeapi is the part of a Kubernetes client that the backend needs: a kubeconfig or a pod's own
// account, requests about pods, and exec streams. It stands in for client-go, whose rest package alone
// would add 4 MB to the binary, and as much to the memory of every command.
//
// Each request is one try. Its error is marked for the package retry if another may succeed.
package kubeapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/drover-fleet/drover/backends/internal/retry"
	"github.com/drover-fleet/drover/internal/net/httpjson"
)

const (
	// requestTimeout allows for admission webhooks, each of which may take 10 seconds.
	requestTimeout = 25 * time.Second
	maxReply       = 32 << 20
	maxMessage     = 1000
)

// A Client speaks to one namespace of one cluster. It is safe for concurrent use.
type Client struct {
	Namespace string

	server string
	login  *login
	http   *http.Client
}

// New reads the source's files, and contacts nothing.
func New(source Source) (*Client, error) {
	found, err := source.target()
	if err != nil {
		return nil, err
	}
	server := found.cluster.Server
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	address, err := url.Parse(server)
	if err != nil || address.Host == "" || address.User != nil || address.Scheme != "https" && address.Scheme != "http" {
		return nil, errors.New("the kubeconfig's server is no address such as https://host:6443")
	}
	authority, err := content("certificate-authority", found.cluster.AuthorityData, found.cluster.AuthorityFile)
	if err != nil {
		return nil, err
	}
	c := &Client{Namespace: cmp.Or(source.Namespace, found.namespace, "default"), server: strings.TrimRight(server, "/")}
	c.login = &login{user: found.user, pluginEnv: source.PluginEnv, info: clusterInfo{c.server, found.cluster.ServerName, authority}}
	if address.Scheme == "http" {
		c.login.user = user{} // kubectl sends no credential in the clear either.
	}
	transport, err := c.newTransport(found.cluster, authority)
	if err != nil {
		return nil, err
	}
	if len(source.Kubeconfigs) == 0 {
		transport.Proxy = nil // A proxy that is set for the model cannot reach the cluster's own addresses.
	}
	c.http = &http.Client{Transport: transport, CheckRedirect: httpjson.NoRedirects}
	return c, nil
}

func (c *Client) newTransport(server cluster, authority []byte) (*http.Transport, error) {
	security := &tls.Config{
		ServerName: server.ServerName, InsecureSkipVerify: server.Insecure,
		GetClientCertificate: func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			current, err := c.login.credential(request.Context())
			if err != nil {
				return nil, err
			}
			return &current.cert, nil
		},
	}
	if authority != nil {
		security.RootCAs = x509.NewCertPool()
		if !security.RootCAs.AppendCertsFromPEM(authority) {
			return nil, errors.New("the kubeconfig's certificate-authority holds no certificate in PEM")
		}
	}
	proxy := http.ProxyFromEnvironment
	if server.Proxy != "" {
		address, err := url.Parse(server.Proxy)
		if err != nil || address.Host == "" {
			return nil, errors.New("the kubeconfig's proxy-url is no address such as http://host:3128")
		}
		proxy = http.ProxyURL(address)
	}
	return &http.Transport{
		Proxy: proxy, TLSClientConfig: security, DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: requestTimeout, IdleConnTimeout: time.Minute,
		ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: 15 * time.Second},
	}, nil
}

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

func (c *Client) header(ctx context.Context) (http.Header, error) {
	current, err := c.login.credential(ctx)
	if err != nil {
		return nil, err
	}
	header := http.Header{"User-Agent": {"drover"}}
	if current.token != "" {
		header.Set("Authorization", "Bearer "+current.token)
	}
	if u := c.login.user; u.As != "" {
		header.Set("Impersonate-User", u.As)
		header["Impersonate-Group"] = u.AsGroups
		if u.AsUID != "" {
			header.Set("Impersonate-Uid", u.AsUID)
		}
	}
	return header, nil
}

// call sends in and fills out, both as JSON. Either may be nil.
func (c *Client) call(ctx context.Context, method, path string, in, out any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	header, err := c.header(ctx)
	request := httpjson.Request{Method: method, URL: c.server + path, Header: header}
	if err == nil && in != nil {
		request.Body, err = json.Marshal(in)
	}
	if err != nil {
		return err
	}
	reply, err := request.Send(ctx, c.http, maxReply)
	switch {
	case err != nil:
		return c.unreachable(err)
	case !reply.OK():
		return c.refusal(reply)
	case out != nil && json.Unmarshal(reply.Body, out) != nil:
		return fmt.Errorf("%w: %s did not answer as one does", ErrUnreachable, c.server)
	}
	return nil
}

func (c *Client) unreachable(err error) error {
	err = fmt.Errorf("%w at %s: %w", ErrUnreachable, c.server, err)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return err
	}
	return retry.Transient(err, 0)
}
