package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	wire "skillway.example/sdk/skillwayv1"
)

type plain struct{ wire.UnimplementedWorkerServer }

func (plain) Execute(ctx context.Context, request *wire.ExecuteRequest) (*wire.ExecuteResponse, error) {
	if request.Skill == "add" {
		return execute(ctx, request, add)
	}
	return execute(ctx, request, echo)
}

func execute[In, Out any](ctx context.Context, request *wire.ExecuteRequest, handler func(context.Context, In) (Out, error)) (*wire.ExecuteResponse, error) {
	var in In
	err := json.Unmarshal([]byte(request.ArgumentsJson), &in)
	output := &wire.ExecuteResponse_OutputJson{OutputJson: string(must(json.Marshal(must(handler(ctx, in)))))}
	return &wire.ExecuteResponse{Outcome: output}, err
}

func security() credentials.TransportCredentials {
	if os.Getenv("SKILLWAY_TLS_CA") == "" {
		return insecure.NewCredentials()
	}
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(must(os.ReadFile(os.Getenv("SKILLWAY_TLS_CA"))))
	identity := must(tls.LoadX509KeyPair(os.Getenv("SKILLWAY_TLS_CERT"), os.Getenv("SKILLWAY_TLS_KEY")))
	return credentials.NewTLS(&tls.Config{
		Certificates: []tls.Certificate{identity}, RootCAs: trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	})
}

func servePlain(address string) {
	server := grpc.NewServer(grpc.Creds(security()))
	wire.RegisterWorkerServer(server, plain{})
	must(0, server.Serve(must(net.Listen("tcp", address))))
}

func plainCaller(address string) caller {
	client := wire.NewWorkerClient(must(grpc.NewClient(address, grpc.WithTransportCredentials(security()))))
	return func(ctx context.Context, skill string, arguments, result any) error {
		request := &wire.ExecuteRequest{Skill: skill, ArgumentsJson: string(must(json.Marshal(arguments)))}
		return json.Unmarshal([]byte(must(client.Execute(ctx, request)).GetOutputJson()), result)
	}
}
