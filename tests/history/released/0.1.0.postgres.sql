-- A pg_dump of the database that release 0.1.0 wrote when it imported 0.1.0.json.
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
INSERT INTO public.routing_client_messages VALUES (1, 0, '2026-12-25 21:00:01.123456+09', NULL, '{"role":"system","parts":[{"text":"Be brief.","type":"text"}]}');
INSERT INTO public.routing_client_messages VALUES (1, 1, '2026-12-25 21:00:02.123456+09', NULL, '{"role":"user","parts":[{"text":"Où est le café? 🗺","type":"text"},{"media_type":"image/png","data":"iVBOR_v_","filename":"map.png","detail":"low","type":"media"},{"media_type":"application/pdf","url":"https://example.com/menu.pdf","type":"media"}],"name":"Ada"}');
INSERT INTO public.routing_client_messages VALUES (1, 2, '2026-12-25 21:00:03.123456+09', NULL, '{"role":"assistant","parts":[{"text":"Look it up.","opaque":{"signature":"c2ln"},"type":"reasoning"},{"name":"web_search","text":"Two results.","opaque":{"id":"srv_1"},"type":"server_tool"},{"text":"One moment.","opaque":{"id":"msg_1"},"type":"text"},{"id":"call_1","name":"find","raw_arguments":"{\"what\": \"café\"}","type":"tool_call"}],"origin":{"route":"deep","protocol":"anthropic","endpoint":"https://api.anthropic.com","model":"claude"},"passages":[{"source":"guide.md","text":"By the station.","score":0.75}]}');
INSERT INTO public.routing_client_messages VALUES (1, 3, '2026-12-25 21:00:04.123456+09', NULL, '{"role":"tool","parts":[{"call_id":"call_1","name":"find","content":[{"text":"a\u0000b","type":"text"},{"media_type":"image/gif","data":"R0lG","type":"media"}],"is_error":true,"type":"tool_result"}]}');
INSERT INTO public.routing_client_messages VALUES (1, 4, '2026-12-25 21:00:05.123456+09', '2026-12-25 21:00:06.123456+09', '{"role":"assistant","parts":[{"text":"No.","type":"text"}],"refused":true,"private":true}');
INSERT INTO public.routing_client_messages VALUES (1, 5, '2026-12-25 21:00:07.123456+09', NULL, '{"role":"assistant","parts":[{"text":"Left.","type":"text"}],"state":{"step":[1,null]},"finished":true}');
INSERT INTO public.routing_client_sessions VALUES (1, 'Ada/é 😀', 'd16c4d466037f5e0', 1, 'deep', 'application', '{"example":{"count":2}}', 5, 6, '2026-12-25 21:00:07.123456+09', '2026-12-25 21:00:00.123456+09', '2026-12-25 21:00:07.123456+09');
INSERT INTO public.routing_client_usage VALUES (1, 1, 'deep', 'claude', 'chat', 100, 20, 40, 10, 5, 0.00125, '2026-12-25 21:00:03.123456+09');
INSERT INTO public.routing_client_usage VALUES (2, 1, NULL, 'tiny', 'route', 7, 0, 0, 0, 0, NULL, '2026-12-25 21:00:02.123456+09');
INSERT INTO public.routing_client_version VALUES ('0001');
SELECT pg_catalog.setval('public.routing_client_sessions_key_seq', 1, true);
SELECT pg_catalog.setval('public.routing_client_usage_key_seq', 2, true);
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
