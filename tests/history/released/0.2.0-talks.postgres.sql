CREATE UNLOGGED TABLE public.routing_client_leases (
    session text NOT NULL,
    holder text NOT NULL,
    waiter text,
    expires_at double precision NOT NULL
);
CREATE TABLE public.routing_client_messages (
    session_key bigint NOT NULL,
    "position" integer NOT NULL,
    created_at timestamp with time zone NOT NULL,
    retracted_at timestamp with time zone,
    body text NOT NULL
);
CREATE TABLE public.routing_client_owners (
    owner text NOT NULL,
    session_key bigint NOT NULL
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
    updated_at timestamp with time zone NOT NULL,
    title text,
    metadata text,
    usage_of text,
    indexed_length integer DEFAULT '-1'::integer NOT NULL,
    indexed_count integer DEFAULT '-1'::integer NOT NULL
);
CREATE SEQUENCE public.routing_client_sessions_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.routing_client_sessions_key_seq OWNED BY public.routing_client_sessions.key;
CREATE TABLE public.routing_client_spending (
    spender text NOT NULL,
    day integer NOT NULL,
    shard integer NOT NULL,
    usd double precision NOT NULL,
    tokens bigint NOT NULL
);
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
    created_at timestamp with time zone NOT NULL,
    estimated boolean
);
CREATE SEQUENCE public.routing_client_usage_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.routing_client_usage_key_seq OWNED BY public.routing_client_usage.key;
CREATE TABLE public.routing_client_values (
    key text NOT NULL,
    session text,
    owner text,
    expires_at double precision NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.routing_client_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.routing_client_words (
    session_key bigint NOT NULL,
    "position" integer NOT NULL,
    words tsvector NOT NULL
);
ALTER TABLE ONLY public.routing_client_sessions ALTER COLUMN key SET DEFAULT nextval('public.routing_client_sessions_key_seq'::regclass);
ALTER TABLE ONLY public.routing_client_usage ALTER COLUMN key SET DEFAULT nextval('public.routing_client_usage_key_seq'::regclass);
INSERT INTO public.routing_client_messages VALUES (1, 0, '2026-12-31 20:51:48.687393+09', NULL, '{"role":"user","parts":[{"text":"Where is the ferry?","type":"text"}]}');
INSERT INTO public.routing_client_messages VALUES (1, 1, '2026-12-31 20:51:48.687393+09', NULL, '{"role":"assistant","parts":[{"text":"saw 1","type":"text"}],"origin":{"route":"fast","protocol":"Clerk","model":"Clerk"}}');
INSERT INTO public.routing_client_messages VALUES (1, 2, '2026-12-31 20:51:48.699624+09', NULL, '{"role":"user","parts":[{"text":"Refund 1","type":"text"}]}');
INSERT INTO public.routing_client_messages VALUES (1, 4, '2026-12-31 20:51:48.702563+09', '2026-12-31 20:51:48.71022+09', '{"role":"tool","parts":[{"call_id":"c1","name":"refund","content":[{"text":"refunded 1","type":"text"}],"type":"tool_result"}]}');
INSERT INTO public.routing_client_messages VALUES (1, 3, '2026-12-31 20:51:48.699624+09', '2026-12-31 20:51:48.71022+09', '{"role":"assistant","parts":[{"id":"c1","name":"refund","raw_arguments":"{\"order\": 1}","type":"tool_call"}],"origin":{"route":"deep","protocol":"Clerk","model":"Clerk"}}');
INSERT INTO public.routing_client_messages VALUES (1, 5, '2026-12-31 20:51:48.705209+09', '2026-12-31 20:51:48.71022+09', '{"role":"assistant","parts":[{"text":"saw 5","type":"text"}],"origin":{"route":"deep","protocol":"Clerk","model":"Clerk"}}');
INSERT INTO public.routing_client_messages VALUES (1, 6, '2026-12-31 20:51:48.71022+09', NULL, '{"role":"assistant","parts":[{"id":"c1","name":"refund","raw_arguments":"{\"order\": 1}","type":"tool_call"}],"origin":{"route":"deep","protocol":"Clerk","model":"Clerk"}}');
INSERT INTO public.routing_client_messages VALUES (1, 7, '2026-12-31 20:51:48.715812+09', NULL, '{"role":"tool","parts":[{"call_id":"c1","name":"refund","content":[{"text":"refunded 1","type":"text"}],"type":"tool_result"}]}');
INSERT INTO public.routing_client_messages VALUES (1, 8, '2026-12-31 20:51:48.718998+09', NULL, '{"role":"assistant","parts":[{"text":"saw 5","type":"text"}],"origin":{"route":"deep","protocol":"Clerk","model":"Clerk"}}');
INSERT INTO public.routing_client_messages VALUES (2, 0, '2026-12-31 20:51:48.729769+09', NULL, '{"role":"user","parts":[{"text":"Refund 2","type":"text"}]}');
INSERT INTO public.routing_client_messages VALUES (2, 1, '2026-12-31 20:51:48.729769+09', NULL, '{"role":"assistant","parts":[{"id":"c2","name":"refund","raw_arguments":"{\"order\": 2}","type":"tool_call"}],"origin":{"route":"fast","protocol":"Clerk","model":"Clerk"}}');
INSERT INTO public.routing_client_messages VALUES (3, 0, '2026-12-31 20:51:48.736476+09', NULL, '{"role":"user","parts":[{"text":"Refund 3 4 5","type":"text"}]}');
INSERT INTO public.routing_client_messages VALUES (3, 1, '2026-12-31 20:51:48.736476+09', NULL, '{"role":"assistant","parts":[{"id":"c3","name":"refund","raw_arguments":"{\"order\": 3}","type":"tool_call"},{"id":"c4","name":"refund","raw_arguments":"{\"order\": 4}","type":"tool_call"},{"id":"c5","name":"refund","raw_arguments":"{\"order\": 5}","type":"tool_call"}],"origin":{"route":"fast","protocol":"Clerk","model":"Clerk"}}');
INSERT INTO public.routing_client_messages VALUES (3, 2, '2026-12-31 20:51:48.741464+09', NULL, '{"role":"tool","parts":[{"call_id":"c4","name":"refund","content":[{"text":"This call was denied, and did not run. The reason: Too late.","type":"text"}],"is_error":true,"type":"tool_result"}]}');
INSERT INTO public.routing_client_messages VALUES (3, 3, '2026-12-31 20:51:48.743574+09', NULL, '{"role":"tool","parts":[{"call_id":"c3","name":"refund","content":[{"text":"refunded 3","type":"text"}],"type":"tool_result"}]}');
INSERT INTO public.routing_client_owners VALUES ('197a29c6ddb343a59ddc721d', 1);
INSERT INTO public.routing_client_sessions VALUES (1, 'chat', 'cd4a0fde8483b6c0', 7, 'deep', 'application', '{}', 6, 9, '2026-12-31 20:51:48.718998+09', '2026-12-31 20:51:48.687316+09', '2026-12-31 20:51:48.722172+09', 'Trip', '{"user":"ada"}', NULL, -1, -1);
INSERT INTO public.routing_client_sessions VALUES (2, 'pending', 'ff337fb4e1e5405a', 1, NULL, NULL, '{"pending_approvals":{"token":"4e7928cc7b1ca19e","ids":["c2"]},"awaited_calls":{"ids":["c2"],"route":"fast","session_route":null}}', 2, 2, '2026-12-31 20:51:48.729769+09', '2026-12-31 20:51:48.729702+09', '2026-12-31 20:51:48.729769+09', NULL, NULL, NULL, -1, -1);
INSERT INTO public.routing_client_sessions VALUES (3, 'partly', 'a55fa5715f37bc38', 3, NULL, NULL, '{"pending_approvals":{"token":"7fbbd78021235cc7","ids":["c3","c4","c5"]},"awaited_calls":{"ids":["c3","c4","c5"],"route":"fast","session_route":null},"claims":["7fbbd78021235cc7:1","7fbbd78021235cc7:0"]}', 4, 4, '2026-12-31 20:51:48.743574+09', '2026-12-31 20:51:48.736387+09', '2026-12-31 20:51:48.743574+09', NULL, NULL, NULL, -1, -1);
INSERT INTO public.routing_client_spending VALUES ('56490b934b0211477ddb1255', 20818, 1, 2.5, 60);
INSERT INTO public.routing_client_spending VALUES ('197a29c6ddb343a59ddc721d', 20818, 1, 2.5, 60);
INSERT INTO public.routing_client_spending VALUES ('f3ada3eb2387e8d84c797ffa', 20818, 2, 0.5, 12);
INSERT INTO public.routing_client_spending VALUES ('eab32981de7730fd36902823', 20818, 3, 0.5, 12);
INSERT INTO public.routing_client_usage VALUES (1, 1, 'fast', 'Clerk', 'chat', 10, 2, 0, 0, 0, 0.5, '2026-12-31 20:51:48.686082+09', false);
INSERT INTO public.routing_client_usage VALUES (2, 1, 'deep', 'Clerk', 'chat', 10, 2, 0, 0, 0, 0.5, '2026-12-31 20:51:48.69876+09', false);
INSERT INTO public.routing_client_usage VALUES (3, 1, 'deep', 'Clerk', 'chat', 10, 2, 0, 0, 0, 0.5, '2026-12-31 20:51:48.704305+09', false);
INSERT INTO public.routing_client_usage VALUES (4, 1, 'deep', 'Clerk', 'chat', 10, 2, 0, 0, 0, 0.5, '2026-12-31 20:51:48.709379+09', false);
INSERT INTO public.routing_client_usage VALUES (5, 1, 'deep', 'Clerk', 'chat', 10, 2, 0, 0, 0, 0.5, '2026-12-31 20:51:48.717921+09', false);
INSERT INTO public.routing_client_usage VALUES (6, 2, 'fast', 'Clerk', 'chat', 10, 2, 0, 0, 0, 0.5, '2026-12-31 20:51:48.728788+09', false);
INSERT INTO public.routing_client_usage VALUES (7, 3, 'fast', 'Clerk', 'chat', 10, 2, 0, 0, 0, 0.5, '2026-12-31 20:51:48.735017+09', false);
INSERT INTO public.routing_client_version VALUES ('0002');
SELECT pg_catalog.setval('public.routing_client_sessions_key_seq', 3, true);
SELECT pg_catalog.setval('public.routing_client_usage_key_seq', 7, true);
ALTER TABLE ONLY public.routing_client_leases
    ADD CONSTRAINT routing_client_leases_pkey PRIMARY KEY (session);
ALTER TABLE ONLY public.routing_client_messages
    ADD CONSTRAINT routing_client_messages_pkey PRIMARY KEY (session_key, "position");
ALTER TABLE ONLY public.routing_client_owners
    ADD CONSTRAINT routing_client_owners_pkey PRIMARY KEY (owner, session_key);
ALTER TABLE ONLY public.routing_client_sessions
    ADD CONSTRAINT routing_client_sessions_id_key UNIQUE (id);
ALTER TABLE ONLY public.routing_client_sessions
    ADD CONSTRAINT routing_client_sessions_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.routing_client_spending
    ADD CONSTRAINT routing_client_spending_pkey PRIMARY KEY (spender, day, shard);
ALTER TABLE ONLY public.routing_client_usage
    ADD CONSTRAINT routing_client_usage_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.routing_client_values
    ADD CONSTRAINT routing_client_values_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.routing_client_version
    ADD CONSTRAINT routing_client_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.routing_client_words
    ADD CONSTRAINT routing_client_words_pkey PRIMARY KEY (session_key, "position");
CREATE INDEX ix_routing_client_owners_session_key ON public.routing_client_owners USING btree (session_key);
CREATE INDEX ix_routing_client_sessions_recent ON public.routing_client_sessions USING btree (updated_at, id) WHERE (usage_of IS NULL);
CREATE INDEX ix_routing_client_sessions_unindexed ON public.routing_client_sessions USING btree (key) WHERE ((indexed_length <> log_length) OR (indexed_count <> message_count));
CREATE INDEX ix_routing_client_sessions_usage_of ON public.routing_client_sessions USING btree (usage_of) WHERE (usage_of IS NOT NULL);
CREATE INDEX ix_routing_client_usage_session_key ON public.routing_client_usage USING btree (session_key);
CREATE INDEX ix_routing_client_values_expires_at ON public.routing_client_values USING btree (expires_at);
CREATE INDEX ix_routing_client_values_owner ON public.routing_client_values USING btree (owner);
CREATE INDEX ix_routing_client_values_session ON public.routing_client_values USING btree (session);
CREATE INDEX ix_routing_client_words ON public.routing_client_words USING gin (words) WITH (fastupdate=off);
ALTER TABLE ONLY public.routing_client_messages
    ADD CONSTRAINT routing_client_messages_session_key_fkey FOREIGN KEY (session_key) REFERENCES public.routing_client_sessions(key);
ALTER TABLE ONLY public.routing_client_owners
    ADD CONSTRAINT routing_client_owners_session_key_fkey FOREIGN KEY (session_key) REFERENCES public.routing_client_sessions(key) ON DELETE CASCADE;
ALTER TABLE ONLY public.routing_client_usage
    ADD CONSTRAINT routing_client_usage_session_key_fkey FOREIGN KEY (session_key) REFERENCES public.routing_client_sessions(key);
ALTER TABLE ONLY public.routing_client_words
    ADD CONSTRAINT routing_client_words_session_key_fkey FOREIGN KEY (session_key) REFERENCES public.routing_client_sessions(key) ON DELETE CASCADE;
