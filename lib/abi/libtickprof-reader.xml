<abi-corpus version='2.1' architecture='elf-amd-x86_64' soname='libtickprof-reader.so.0'>
  <elf-function-symbols>
    <elf-symbol name='tickprof_reader_close' version='TICKPROF_READER_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_reader_each' version='TICKPROF_READER_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_reader_next' version='TICKPROF_READER_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_reader_open' version='TICKPROF_READER_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_reader_resume' version='TICKPROF_READER_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_reader_seek' version='TICKPROF_READER_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_reader_summary_get' version='TICKPROF_READER_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='tickprof_reader_tell' version='TICKPROF_READER_0.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <abi-instr address-size='64' path='../../lib/tprof/reader/reader.c' language='LANG_C11'>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <type-decl name='int' size-in-bits='32' id='95e97e5e'/>
    <class-decl name='tickprof_counters' size-in-bits='1344' is-struct='yes' visibility='default' id='9b52e931'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='ticks' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='late_ticks' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='profiler_cpu_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='losses' type-id='b316cf0d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1216'>
        <var-decl name='cost_in_host_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1280'>
        <var-decl name='held_back_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_event' size-in-bits='256' is-struct='yes' visibility='default' id='bfa7d61c'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='kind' type-id='68dbe54f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='thread' type-id='57a02eba' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='cpu' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='in_interrupt' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='values' type-id='474bc9a6' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_event_kind' size-in-bits='320' is-struct='yes' visibility='default' id='a0a842a7'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='user' type-id='e475ab95' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='system' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='field_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='fields' type-id='c678f6cd' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_field' size-in-bits='128' is-struct='yes' visibility='default' id='4e3badb8'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='type' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_function' size-in-bits='384' is-struct='yes' visibility='default' id='a5829dec'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='user' type-id='e475ab95' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='file' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='line' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='kind' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='module' type-id='6ea792ca' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='address' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_heap_entry' size-in-bits='704' is-struct='yes' visibility='default' id='940d8991'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='kind' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='time_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='thread' type-id='57a02eba' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='stack' type-id='19e7d0fa' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='labels' type-id='03874a5d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='samples' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='count' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='bytes_deviation' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='count_deviation' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='request' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_label' size-in-bits='128' is-struct='yes' visibility='default' id='0c4f2dc2'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='key' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='value' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_label_set' size-in-bits='192' is-struct='yes' visibility='default' id='e54d90bd'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='user' type-id='e475ab95' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='labels' type-id='2c2e634b' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_latencies' size-in-bits='384' is-struct='yes' visibility='default' id='12477d96'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='period_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='max_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='open' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='bucket_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='buckets' type-id='246ee890' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_latency_bucket' size-in-bits='256' is-struct='yes' visibility='default' id='cccc4629'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='low_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='high_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='count' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='queued_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_lock_entry' size-in-bits='832' is-struct='yes' visibility='default' id='f745cd50'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='kind' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='time_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='thread' type-id='57a02eba' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='stack' type-id='19e7d0fa' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='labels' type-id='03874a5d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='request' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='address' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='module' type-id='6ea792ca' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='module_address' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='deviation_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='count' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='holder_tid' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='800'>
        <var-decl name='has_timeout' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_mapping' size-in-bits='256' is-struct='yes' visibility='default' id='addb27c2'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='module' type-id='6ea792ca' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='start' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='end' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='file_offset' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_module' size-in-bits='192' is-struct='yes' visibility='default' id='9c49b02c'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='user' type-id='e475ab95' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='path' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='build_id' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_position' size-in-bits='256' is-struct='yes' visibility='default' id='d4782717'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='opaque' type-id='85c64d26' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_process' size-in-bits='1216' is-struct='yes' visibility='default' id='96c8ef79'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='user' type-id='e475ab95' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='pid' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='parent_pid' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='start_monotonic_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='service' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='host' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='program' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='version' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='labels' type-id='e54d90bd' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='max_depth' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='672'>
        <var-decl name='cpu_method' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='period_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='median_interval_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='mapping_count' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='mappings' type-id='624bc09f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='wall_period_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='budget_ppm' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='cpu_stride' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1120'>
        <var-decl name='wall_stride' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1152'>
        <var-decl name='flush_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_reader_opts' size-in-bits='320' is-struct='yes' visibility='default' id='5dd3beee'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='log' type-id='03e976a4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='first_chunk' type-id='1c7fc618' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='context' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='earlier_notice' type-id='d4339bd3' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_reader_summary' size-in-bits='576' is-struct='yes' visibility='default' id='bada6f48'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='files' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='chunks' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='first_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='last_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='bytes_read' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='sample_bytes_inflated' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='warnings' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='unopened' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_record' size-in-bits='896' is-struct='yes' visibility='default' id='1b1aa991'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='type' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='time_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='monotonic_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='stream_id' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='chunk' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='process' type-id='b5d11e31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='sample' type-id='780ff711' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='counters' type-id='230da710' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='event' type-id='2901ef49' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='notice' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='heap' type-id='2396fb8c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='latencies' type-id='f8745c0b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='request' type-id='e9018aaf' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='lock' type-id='7cee963f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_request_entry' size-in-bits='512' is-struct='yes' visibility='default' id='b5f1525e'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='number' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='id' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='labels' type-id='03874a5d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='begin_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='duration_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='queued_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='tid' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='480'>
        <var-decl name='is_open' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_sample' size-in-bits='448' is-struct='yes' visibility='default' id='392f81ee'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='thread' type-id='57a02eba' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='stack' type-id='19e7d0fa' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='labels' type-id='03874a5d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='count' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='wall_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='cpu_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='request' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_stack' size-in-bits='256' is-struct='yes' visibility='default' id='eb92d3ac'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='user' type-id='e475ab95' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='caller' type-id='19e7d0fa' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='function' type-id='14cd121a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='depth' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='offset' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_thread' size-in-bits='192' is-struct='yes' visibility='default' id='bcd752bc'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='user' type-id='e475ab95' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='tid' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tickprof_value' size-in-bits='128' is-struct='yes' visibility='default' id='8760ec3d'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='number' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='text' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__uint32_t' type-id='f0981eeb' id='62f1140c'/>
    <typedef-decl name='__uint64_t' type-id='f0981eec' id='8910171f'/>
    <typedef-decl name='size_t' type-id='f0981eec' id='b59d7dce'/>
    <typedef-decl name='uint32_t' type-id='62f1140c' id='8f92235e'/>
    <typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d'/>
    <typedef-decl name='uintptr_t' type-id='f0981eec' id='e475ab95'/>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='1024' id='b316cf0d'>
      <subrange length='16' type-id='f0981eec' id='848d0938'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='256' id='85c64d26'>
      <subrange length='4' type-id='f0981eec' id='16fe7105'/>
    </array-type-def>
    <type-decl name='unsigned int' size-in-bits='32' id='f0981eeb'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eec'/>
    <qualified-type-def type-id='a84c031d' const='yes' id='9b45d938'/>
    <pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756'/>
    <qualified-type-def type-id='80f4b756' const='yes' id='b99c00c9'/>
    <pointer-type-def type-id='b99c00c9' size-in-bits='64' id='13956559'/>
    <qualified-type-def type-id='9b52e931' const='yes' id='f764669a'/>
    <pointer-type-def type-id='f764669a' size-in-bits='64' id='230da710'/>
    <qualified-type-def type-id='bfa7d61c' const='yes' id='45374519'/>
    <pointer-type-def type-id='45374519' size-in-bits='64' id='2901ef49'/>
    <qualified-type-def type-id='4e3badb8' const='yes' id='22b7e235'/>
    <pointer-type-def type-id='22b7e235' size-in-bits='64' id='c678f6cd'/>
    <qualified-type-def type-id='940d8991' const='yes' id='ec8b7dee'/>
    <pointer-type-def type-id='ec8b7dee' size-in-bits='64' id='2396fb8c'/>
    <qualified-type-def type-id='0c4f2dc2' const='yes' id='1b2a0a43'/>
    <pointer-type-def type-id='1b2a0a43' size-in-bits='64' id='2c2e634b'/>
    <qualified-type-def type-id='12477d96' const='yes' id='b49aa683'/>
    <pointer-type-def type-id='b49aa683' size-in-bits='64' id='f8745c0b'/>
    <qualified-type-def type-id='cccc4629' const='yes' id='0cad0f1a'/>
    <pointer-type-def type-id='0cad0f1a' size-in-bits='64' id='246ee890'/>
    <qualified-type-def type-id='f745cd50' const='yes' id='9dc1b40f'/>
    <pointer-type-def type-id='9dc1b40f' size-in-bits='64' id='7cee963f'/>
    <qualified-type-def type-id='addb27c2' const='yes' id='eeebdc6f'/>
    <pointer-type-def type-id='eeebdc6f' size-in-bits='64' id='624bc09f'/>
    <qualified-type-def type-id='d4782717' const='yes' id='325abfc8'/>
    <pointer-type-def type-id='325abfc8' size-in-bits='64' id='26dc10c6'/>
    <qualified-type-def type-id='7f977baf' const='yes' id='575ae4f4'/>
    <pointer-type-def type-id='575ae4f4' size-in-bits='64' id='6216497a'/>
    <qualified-type-def type-id='5dd3beee' const='yes' id='972a4b77'/>
    <pointer-type-def type-id='972a4b77' size-in-bits='64' id='5494a367'/>
    <qualified-type-def type-id='bada6f48' const='yes' id='fad636cf'/>
    <pointer-type-def type-id='fad636cf' size-in-bits='64' id='c4386a7f'/>
    <qualified-type-def type-id='1b1aa991' const='yes' id='96fa94ea'/>
    <pointer-type-def type-id='96fa94ea' size-in-bits='64' id='6c782a40'/>
    <pointer-type-def type-id='6c782a40' size-in-bits='64' id='2b2ac4de'/>
    <qualified-type-def type-id='b5f1525e' const='yes' id='3a6973df'/>
    <pointer-type-def type-id='3a6973df' size-in-bits='64' id='e9018aaf'/>
    <qualified-type-def type-id='392f81ee' const='yes' id='02a71b61'/>
    <pointer-type-def type-id='02a71b61' size-in-bits='64' id='780ff711'/>
    <qualified-type-def type-id='8760ec3d' const='yes' id='8b9b2fa8'/>
    <pointer-type-def type-id='8b9b2fa8' size-in-bits='64' id='474bc9a6'/>
    <pointer-type-def type-id='c913eb6a' size-in-bits='64' id='b9a0d02c'/>
    <pointer-type-def type-id='a0a842a7' size-in-bits='64' id='68dbe54f'/>
    <pointer-type-def type-id='a5829dec' size-in-bits='64' id='14cd121a'/>
    <pointer-type-def type-id='e54d90bd' size-in-bits='64' id='03874a5d'/>
    <pointer-type-def type-id='9c49b02c' size-in-bits='64' id='6ea792ca'/>
    <pointer-type-def type-id='d4782717' size-in-bits='64' id='296a57ff'/>
    <pointer-type-def type-id='96c8ef79' size-in-bits='64' id='b5d11e31'/>
    <pointer-type-def type-id='7f977baf' size-in-bits='64' id='bf72d8a7'/>
    <pointer-type-def type-id='bf72d8a7' size-in-bits='64' id='eecae5f7'/>
    <pointer-type-def type-id='eb92d3ac' size-in-bits='64' id='19e7d0fa'/>
    <pointer-type-def type-id='bcd752bc' size-in-bits='64' id='57a02eba'/>
    <pointer-type-def type-id='e6a10686' size-in-bits='64' id='1c7fc618'/>
    <pointer-type-def type-id='8e7b15a7' size-in-bits='64' id='d4339bd3'/>
    <pointer-type-def type-id='60d93f92' size-in-bits='64' id='03e976a4'/>
    <pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f'/>
    <type-decl name='void' id='48b5725f'/>
    <class-decl name='tickprof_reader' is-struct='yes' visibility='default' is-declaration-only='yes' id='7f977baf'/>
    <function-decl name='tickprof_reader_open' mangled-name='tickprof_reader_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_reader_open@@TICKPROF_READER_0.1'>
      <parameter type-id='13956559'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='5494a367'/>
      <parameter type-id='eecae5f7'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='tickprof_reader_close' mangled-name='tickprof_reader_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_reader_close@@TICKPROF_READER_0.1'>
      <parameter type-id='bf72d8a7'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='tickprof_reader_summary_get' mangled-name='tickprof_reader_summary_get' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_reader_summary_get@@TICKPROF_READER_0.1'>
      <parameter type-id='6216497a'/>
      <return type-id='c4386a7f'/>
    </function-decl>
    <function-decl name='tickprof_reader_next' mangled-name='tickprof_reader_next' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_reader_next@@TICKPROF_READER_0.1'>
      <parameter type-id='bf72d8a7'/>
      <parameter type-id='2b2ac4de'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='tickprof_reader_each' mangled-name='tickprof_reader_each' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_reader_each@@TICKPROF_READER_0.1'>
      <parameter type-id='bf72d8a7'/>
      <parameter type-id='b9a0d02c'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='tickprof_reader_seek' mangled-name='tickprof_reader_seek' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_reader_seek@@TICKPROF_READER_0.1'>
      <parameter type-id='bf72d8a7'/>
      <parameter type-id='9c313c2d'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-decl name='tickprof_reader_tell' mangled-name='tickprof_reader_tell' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_reader_tell@@TICKPROF_READER_0.1'>
      <parameter type-id='6216497a'/>
      <parameter type-id='296a57ff'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='tickprof_reader_resume' mangled-name='tickprof_reader_resume' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='tickprof_reader_resume@@TICKPROF_READER_0.1'>
      <parameter type-id='bf72d8a7'/>
      <parameter type-id='26dc10c6'/>
      <return type-id='95e97e5e'/>
    </function-decl>
    <function-type size-in-bits='64' id='c913eb6a'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='6c782a40'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='e6a10686'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='9c313c2d'/>
      <return type-id='9c313c2d'/>
    </function-type>
    <function-type size-in-bits='64' id='8e7b15a7'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='6c782a40'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='60d93f92'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='80f4b756'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
</abi-corpus>
