CREATE TABLE public.routing_client_messages (
    session_key bigint NOT NULL,
    "position" integer NOT NULL,
    created_at timestamp with time zone NOT NULL,
    retracted_at timestamp with time zone,
    body text NOT NULL
);
CREATE TABLE public.routing_client_sessions (
    key bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    incarnation text NOT NULL,
    revision bigint NOT NULL,
    route text,
    route_set_by text,
    notes text NOT NULL,
    message_count integer NOT NULL,
    log_length integer NOT NULL,
    appended_at timestamp with time zone,
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone NOT NULL
);
CREATE SEQUENCE public.routing_client_sessions_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.routing_client_sessions_key_seq OWNED BY public.routing_client_sessions.key;
CREATE TABLE public.routing_client_usage (
    key bigint NOT NULL,
    session_key bigint NOT NULL,
    route text,
    model text NOT NULL,
    task text NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cached_tokens bigint NOT NULL,
    cache_write_tokens bigint NOT NULL,
    reasoning_tokens bigint NOT NULL,
    cost double precision,
    created_at timestamp with time zone NOT NULL
);
CREATE SEQUENCE public.routing_client_usage_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.routing_client_usage_key_seq OWNED BY public.routing_client_usage.key;
CREATE TABLE public.routing_client_version (
    version_num character varying(32) NOT NULL
);
ALTER TABLE ONLY public.routing_client_sessions ALTER COLUMN key SET DEFAULT nextval('public.routing_client_sessions_key_seq'::regclass);
ALTER TABLE ONLY public.routing_client_usage ALTER COLUMN key SET DEFAULT nextval('public.routing_client_usage_key_seq'::regclass);
INSERT INTO public.routing_client_messages VALUES (1, 0, '2026-12-31 20:51:46.440477+09', NULL, '{"role":"user","parts":[{"text":"Where is the ferry?","type":"text"}]}');
INSERT INTO public.routing_client_messages VALUES (1, 1, '2026-12-31 20:51:46.440477+09', NULL, '{"role":"assistant","parts":[{"text":"saw 1","type":"text"}],"origin":{"route":"fast","protocol":"Clerk","model":"Clerk"}}');
INSERT INTO public.routing_client_messages VALUES (1, 2, '2026-12-31 20:51:46.451298+09', NULL, '{"role":"user","parts":[{"text":"Refund 1","type":"text"}]}');
INSERT INTO public.routing_client_messages VALUES (1, 3, '2026-12-31 20:51:46.451298+09', NULL, '{"role":"assistant","parts":[{"id":"c1","name":"refund","raw_arguments":"{\"order\": 1}","type":"tool_call"}],"origin":{"route":"deep","protocol":"Clerk","model":"Clerk"}}');
INSERT INTO public.routing_client_messages VALUES (1, 4, '2026-12-31 20:51:46.454929+09', NULL, '{"role":"tool","parts":[{"call_id":"c1","name":"refund","content":[{"text":"refunded 1","type":"text"}],"type":"tool_result"}]}');
INSERT INTO public.routing_client_messages VALUES (1, 5, '2026-12-31 20:51:46.459183+09', NULL, '{"role":"assistant","parts":[{"text":"saw 5","type":"text"}],"origin":{"route":"deep","protocol":"Clerk","model":"Clerk"}}');
INSERT INTO public.routing_client_sessions VALUES (1, 'chat', '20dbddc1a9b6a42f', 4, 'deep', 'application', '{}', 6, 6, '2026-12-31 20:51:46.459183+09', '2026-12-31 20:51:46.440416+09', '2026-12-31 20:51:46.459183+09');
INSERT INTO public.routing_client_usage VALUES (1, 1, 'fast', 'Clerk', 'chat', 10, 2, 0, 0, 0, 0.5, '2026-12-31 20:51:46.438899+09');
INSERT INTO public.routing_client_usage VALUES (2, 1, 'deep', 'Clerk', 'chat', 10, 2, 0, 0, 0, 0.5, '2026-12-31 20:51:46.449989+09');
INSERT INTO public.routing_client_usage VALUES (3, 1, 'deep', 'Clerk', 'chat', 10, 2, 0, 0, 0, 0.5, '2026-12-31 20:51:46.457315+09');
INSERT INTO public.routing_client_version VALUES ('0001');
SELECT pg_catalog.setval('public.routing_client_sessions_key_seq', 1, true);
SELECT pg_catalog.setval('public.routing_client_usage_key_seq', 3, true);
ALTER TABLE ONLY public.routing_client_messages
    ADD CONSTRAINT routing_client_messages_pkey PRIMARY KEY (session_key, "position");
ALTER TABLE ONLY public.routing_client_sessions
    ADD CONSTRAINT routing_client_sessions_id_key UNIQUE (id);
ALTER TABLE ONLY public.routing_client_sessions
    ADD CONSTRAINT routing_client_sessions_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.routing_client_usage
    ADD CONSTRAINT routing_client_usage_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.routing_client_version
    ADD CONSTRAINT routing_client_version_pkc PRIMARY KEY (version_num);
CREATE INDEX ix_routing_client_usage_session_key ON public.routing_client_usage USING btree (session_key);
ALTER TABLE ONLY public.routing_client_messages
    ADD CONSTRAINT routing_client_messages_session_key_fkey FOREIGN KEY (session_key) REFERENCES public.routing_client_sessions(key);
ALTER TABLE ONLY public.routing_client_usage
    ADD CONSTRAINT routing_client_usage_session_key_fkey FOREIGN KEY (session_key) REFERENCES public.routing_client_sessions(key);
