-- A pg_dump of a database that release 0.2.0 wrote. test_released_formats.py says what it holds.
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
INSERT INTO public.routing_client_messages VALUES (1, 0, '2026-12-31 20:01:44.569895+09', NULL, '{"role":"user","parts":[{"text":"zebrafever","type":"text"}]}');
INSERT INTO public.routing_client_messages VALUES (1, 1, '2026-12-31 20:01:44.569895+09', NULL, '{"role":"assistant","parts":[{"text":"Yes.","type":"text"}],"origin":{"route":"a","protocol":"function","model":"<lambda>"},"state":"kept"}');
INSERT INTO public.routing_client_messages VALUES (2, 0, '2026-12-31 20:01:44.60237+09', NULL, '{"role":"user","parts":[{"text":"ferry","type":"text"}]}');
INSERT INTO public.routing_client_messages VALUES (2, 1, '2026-12-31 20:01:44.60237+09', NULL, '{"role":"assistant","parts":[{"text":"Yes.","type":"text"}],"origin":{"route":"a","protocol":"function","model":"<lambda>"},"state":"kept"}');
INSERT INTO public.routing_client_owners VALUES ('197a29c6ddb343a59ddc721d', 1);
INSERT INTO public.routing_client_owners VALUES ('65179f8d4e81940faa96c30c', 2);
INSERT INTO public.routing_client_sessions VALUES (1, 'ada', '22de8e6e4661e766', 1, NULL, NULL, '{}', 2, 2, '2026-12-31 20:01:44.569895+09', '2026-12-31 20:01:44.531953+09', '2026-12-31 20:01:44.569895+09', 'Trip', '{"user":"ada"}', NULL, 2, 2);
INSERT INTO public.routing_client_sessions VALUES (2, 'bob', 'd2953aec3a851d14', 1, NULL, NULL, '{}', 2, 2, '2026-12-31 20:01:44.60237+09', '2026-12-31 20:01:44.587464+09', '2026-12-31 20:01:44.60237+09', 'Trip', '{"user":"bob"}', NULL, 2, 2);
INSERT INTO public.routing_client_sessions VALUES (3, 'chat', '8abf87be1aa908a5', 0, NULL, NULL, '{}', 0, 0, NULL, '2026-12-31 20:01:44.68808+09', '2026-12-31 20:01:44.688136+09', NULL, NULL, NULL, -1, -1);
INSERT INTO public.routing_client_usage VALUES (1, 1, 'a', '<lambda>', 'chat', 0, 0, 0, 0, 0, NULL, '2026-12-31 20:01:44.565738+09', false);
INSERT INTO public.routing_client_usage VALUES (2, 2, 'a', '<lambda>', 'chat', 0, 0, 0, 0, 0, NULL, '2026-12-31 20:01:44.598167+09', false);
INSERT INTO public.routing_client_usage VALUES (3, 3, 'a', '<lambda>', 'chat', 0, 0, 0, 0, 0, NULL, '2026-12-31 20:01:44.687193+09', false);
INSERT INTO public.routing_client_values VALUES ('64915e8dd2d2847aac56dda8', NULL, NULL, 1801353600, '"{\"role\":\"assistant\",\"parts\":[{\"type\":\"text\",\"text\":\"Yes.\"}],\"origin\":{\"route\":\"a\",\"protocol\":\"function\",\"endpoint\":\"\",\"model\":\"<lambda>\"},\"state\":\"kept\",\"finished\":false,\"refused\":false,\"private\":false,\"passages\":[]}"');
INSERT INTO public.routing_client_values VALUES ('c06a4206da39cfd067bb2a86', NULL, NULL, 1803945600, '"{\"body\":{\"id\":\"resp_00000000000000000000000000000001\",\"created_at\":1798761600,\"status\":\"completed\",\"model\":\"a\",\"output\":[{\"type\":\"message\",\"role\":\"assistant\",\"content\":[{\"type\":\"output_text\",\"text\":\"Yes.\",\"annotations\":[],\"logprobs\":[]}],\"status\":\"completed\",\"id\":\"msg_00000000000000000000000000000001_0\"}],\"tools\":[],\"text\":{\"format\":{\"type\":\"text\"}},\"reasoning\":null,\"completed_at\":1798761600,\"incomplete_details\":null,\"error\":null,\"usage\":{\"input_tokens\":0,\"output_tokens\":0,\"total_tokens\":0,\"input_tokens_details\":{\"cached_tokens\":0,\"cache_write_tokens\":0},\"output_tokens_details\":{\"reasoning_tokens\":0}},\"object\":\"response\",\"truncation\":\"disabled\",\"presence_penalty\":0.0,\"frequency_penalty\":0.0,\"top_logprobs\":0,\"max_tool_calls\":null,\"background\":false,\"service_tier\":\"default\",\"instructions\":null,\"previous_response_id\":null,\"parallel_tool_calls\":true,\"temperature\":1.0,\"top_p\":1.0,\"max_output_tokens\":null,\"store\":true,\"metadata\":{},\"safety_identifier\":null,\"prompt_cache_key\":null,\"tool_choice\":\"auto\",\"routing\":{\"route\":\"a\",\"model\":\"<lambda>\",\"decided_by\":\"default\",\"decision\":\"route ''a'', the default\",\"refused\":false,\"failed_routes\":[],\"sources\":[],\"cost\":null,\"left_out\":[]}},\"session\":null,\"earlier\":[],\"since\":1798761600.0,\"messages\":[{\"role\":\"user\",\"parts\":[{\"type\":\"text\",\"text\":\"one\",\"opaque\":null}],\"name\":null,\"origin\":null,\"state\":null,\"finished\":false,\"refused\":false,\"private\":false,\"passages\":[]},{\"role\":\"assistant\",\"parts\":[{\"type\":\"text\",\"text\":\"Yes.\",\"opaque\":null}],\"name\":null,\"origin\":{\"route\":\"a\",\"protocol\":\"function\",\"endpoint\":\"\",\"model\":\"<lambda>\"},\"state\":\"kept\",\"finished\":false,\"refused\":false,\"private\":false,\"passages\":[]}]}"');
INSERT INTO public.routing_client_values VALUES ('bc84c0f8865a21ae68945990', NULL, NULL, 1801353600, '"{\"role\":\"assistant\",\"parts\":[{\"type\":\"text\",\"text\":\"Yes.\"}],\"origin\":{\"route\":\"a\",\"protocol\":\"function\",\"endpoint\":\"\",\"model\":\"<lambda>\"},\"state\":\"kept\",\"finished\":false,\"refused\":false,\"private\":false,\"passages\":[]}"');
INSERT INTO public.routing_client_values VALUES ('0e4a42de4ece98ef9072132a', NULL, NULL, 1803945600, '"{\"body\":{\"id\":\"resp_00000000000000000000000000000002\",\"created_at\":1798761600,\"status\":\"completed\",\"model\":\"a\",\"output\":[{\"type\":\"message\",\"role\":\"assistant\",\"content\":[{\"type\":\"output_text\",\"text\":\"Yes.\",\"annotations\":[],\"logprobs\":[]}],\"status\":\"completed\",\"id\":\"msg_00000000000000000000000000000002_0\"}],\"tools\":[],\"text\":{\"format\":{\"type\":\"text\"}},\"reasoning\":null,\"completed_at\":1798761600,\"incomplete_details\":null,\"error\":null,\"usage\":{\"input_tokens\":0,\"output_tokens\":0,\"total_tokens\":0,\"input_tokens_details\":{\"cached_tokens\":0,\"cache_write_tokens\":0},\"output_tokens_details\":{\"reasoning_tokens\":0}},\"object\":\"response\",\"truncation\":\"disabled\",\"presence_penalty\":0.0,\"frequency_penalty\":0.0,\"top_logprobs\":0,\"max_tool_calls\":null,\"background\":false,\"service_tier\":\"default\",\"instructions\":null,\"previous_response_id\":null,\"parallel_tool_calls\":true,\"temperature\":1.0,\"top_p\":1.0,\"max_output_tokens\":null,\"store\":true,\"metadata\":{},\"safety_identifier\":null,\"prompt_cache_key\":null,\"tool_choice\":\"auto\",\"routing\":{\"route\":\"a\",\"model\":\"<lambda>\",\"decided_by\":\"default\",\"decision\":\"route ''a'', the default\",\"refused\":false,\"failed_routes\":[],\"sources\":[],\"cost\":null,\"left_out\":[]}},\"session\":null,\"earlier\":[],\"since\":1798761600.0,\"messages\":[{\"role\":\"user\",\"parts\":[{\"type\":\"text\",\"text\":\"okapipox\",\"opaque\":null}],\"name\":null,\"origin\":null,\"state\":null,\"finished\":false,\"refused\":false,\"private\":false,\"passages\":[]},{\"role\":\"assistant\",\"parts\":[{\"type\":\"text\",\"text\":\"Yes.\",\"opaque\":null}],\"name\":null,\"origin\":{\"route\":\"a\",\"protocol\":\"function\",\"endpoint\":\"\",\"model\":\"<lambda>\"},\"state\":\"kept\",\"finished\":false,\"refused\":false,\"private\":false,\"passages\":[]}]}"');
INSERT INTO public.routing_client_values VALUES ('688aabd3f958fadf8ce63d9b', NULL, NULL, 1803081600, '"{\"role\":\"assistant\",\"parts\":[{\"type\":\"text\",\"text\":\"Yes.\"}],\"origin\":{\"route\":\"a\",\"protocol\":\"function\",\"endpoint\":\"\",\"model\":\"<lambda>\"},\"state\":\"kept\",\"finished\":false,\"refused\":false,\"private\":false,\"passages\":[]}"');
INSERT INTO public.routing_client_values VALUES ('5a558d7fc86be8adc13315c1', NULL, NULL, 1805673600, '"{\"body\":{\"id\":\"resp_00000000000000000000000000000003\",\"created_at\":1800489600,\"status\":\"completed\",\"model\":\"a\",\"output\":[{\"type\":\"message\",\"role\":\"assistant\",\"content\":[{\"type\":\"output_text\",\"text\":\"Yes.\",\"annotations\":[],\"logprobs\":[]}],\"status\":\"completed\",\"id\":\"msg_00000000000000000000000000000003_0\"}],\"tools\":[],\"text\":{\"format\":{\"type\":\"text\"}},\"reasoning\":null,\"completed_at\":1800489600,\"incomplete_details\":null,\"error\":null,\"usage\":{\"input_tokens\":0,\"output_tokens\":0,\"total_tokens\":0,\"input_tokens_details\":{\"cached_tokens\":0,\"cache_write_tokens\":0},\"output_tokens_details\":{\"reasoning_tokens\":0}},\"object\":\"response\",\"truncation\":\"disabled\",\"presence_penalty\":0.0,\"frequency_penalty\":0.0,\"top_logprobs\":0,\"max_tool_calls\":null,\"background\":false,\"service_tier\":\"default\",\"instructions\":null,\"previous_response_id\":\"resp_00000000000000000000000000000001\",\"parallel_tool_calls\":true,\"temperature\":1.0,\"top_p\":1.0,\"max_output_tokens\":null,\"store\":true,\"metadata\":{},\"safety_identifier\":null,\"prompt_cache_key\":null,\"tool_choice\":\"auto\",\"routing\":{\"route\":\"a\",\"model\":\"<lambda>\",\"decided_by\":\"default\",\"decision\":\"route ''a'', the default\",\"refused\":false,\"failed_routes\":[],\"sources\":[],\"cost\":null,\"left_out\":[]}},\"session\":null,\"earlier\":[\"resp_00000000000000000000000000000001\"],\"since\":1798761600.0,\"messages\":[{\"role\":\"user\",\"parts\":[{\"type\":\"text\",\"text\":\"two\",\"opaque\":null}],\"name\":null,\"origin\":null,\"state\":null,\"finished\":false,\"refused\":false,\"private\":false,\"passages\":[]},{\"role\":\"assistant\",\"parts\":[{\"type\":\"text\",\"text\":\"Yes.\",\"opaque\":null}],\"name\":null,\"origin\":{\"route\":\"a\",\"protocol\":\"function\",\"endpoint\":\"\",\"model\":\"<lambda>\"},\"state\":\"kept\",\"finished\":false,\"refused\":false,\"private\":false,\"passages\":[]}]}"');
INSERT INTO public.routing_client_values VALUES ('880149c5db3edcf899e5606a', '56490b934b0211477ddb1255', NULL, 1803081600, '"{\"role\":\"assistant\",\"parts\":[{\"type\":\"text\",\"text\":\"Yes.\"}],\"origin\":{\"route\":\"a\",\"protocol\":\"function\",\"endpoint\":\"\",\"model\":\"<lambda>\"},\"state\":\"kept\",\"finished\":false,\"refused\":false,\"private\":false,\"passages\":[]}"');
INSERT INTO public.routing_client_version VALUES ('0002');
INSERT INTO public.routing_client_words VALUES (1, 0, '''078d4a03615c'' ''3b98e3c88e9e'' ''44d620ec3b53''');
INSERT INTO public.routing_client_words VALUES (2, 0, '''078d4a03615c'' ''3b98e3c88e9e'' ''f7de724e2c56''');
SELECT pg_catalog.setval('public.routing_client_sessions_key_seq', 3, true);
SELECT pg_catalog.setval('public.routing_client_usage_key_seq', 3, true);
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
